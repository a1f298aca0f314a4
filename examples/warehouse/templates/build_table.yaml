description: Replaces one table with the result of its query. The query's folder is the dataset.

inputs:
  query: {type: map, description: One match of a $glob}

tasks:
  - task_id: build
    for_each:
      settings: [{$file: "sql/${inputs.query.folder}/${inputs.query.name}.yaml", default: {}}]
    operator: BigQueryInsertJobOperator
    sql: ${inputs.query.path}
    destination_dataset_table: ${inputs.query.folder}.${inputs.query.name}
    write_disposition: WRITE_TRUNCATE
    time_partitioning: ${each.settings.time_partitioning:-}
    cluster_fields: ${each.settings.cluster_fields:-}
    outlets:
      - bigquery://${VAR__PROJECT__VAR}/${inputs.query.folder}/${inputs.query.name}
