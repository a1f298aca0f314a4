cluster_fields: [country]
