metadata:
  title: Customer value

dag:
  dag_id: customer_value
  schedule:
    assets:
      - bigquery://${VAR__PROJECT__VAR}/clean/orders
      - bigquery://${VAR__PROJECT__VAR}/clean/customers

tasks:
  - task_id: build
    operator: BigQueryInsertJobOperator
    sql: sql/customer_value.sql
    destination_dataset_table: marts.customer_value
    write_disposition: WRITE_TRUNCATE
    outlets:
      - bigquery://${VAR__PROJECT__VAR}/marts/customer_value
