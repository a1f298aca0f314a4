metadata:
  title: Build the reports once the core tables are fresh

dag:
  dag_id: warehouse_reports
  schedule:
    assets:
      - bigquery://${VAR__PROJECT__VAR}/core/customers
      - bigquery://${VAR__PROJECT__VAR}/core/order_lines
      - bigquery://${VAR__PROJECT__VAR}/core/orders

tasks:
  - use: build_table
    task_id: ${each.query.name}
    for_each:
      query: {$glob: sql/reports/*.sql}
    with:
      query: ${each.query}
