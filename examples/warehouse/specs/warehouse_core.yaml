metadata:
  title: Clean the shop's raw tables, and build the core tables from them

dag:
  dag_id: warehouse_core
  schedule: 0 5 * * *
  data_interval: false

tasks:
  - use: build_table
    task_id: ${each.layer}_${each.query.name}
    for_each:
      layer: [staging, core]
      query: {$glob: "sql/${each.layer}/*.sql"}
    with:
      query: ${each.query}

  - task_id: check_orders
    operator: BigQueryCheckOperator
    sql: SELECT COUNT(*) > 0, COUNT(*) = COUNT(DISTINCT order_id) FROM core.orders
