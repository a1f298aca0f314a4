time_partitioning: {type: DAY, field: order_date}
cluster_fields: [category, sku]
