# Waits for orders_ingest, rebuilds the mart from SQL files, then starts revenue_export.
x-query: &query
  operator: BigQueryInsertJobOperator
  write_disposition: WRITE_TRUNCATE
  maximum_bytes_billed: 100_000_000_000
  labels: {team: analytics}

metadata:
  title: Build the orders mart
  owner: analytics
  jira: DATA-102

dag:
  dag_id: orders_mart
  description: Rebuilds the revenue and customer tables once the day's orders are in.
  schedule: 0 3 * * *
  start_date: 2026-01-01
  dagrun_timeout: 6h
  tags: [orders, mart]

gcp:
  project_id: acme-analytics
  location: EU

default_args:
  owner: analytics
  retries: 2
  retry_delay: 5m
  on_failure_callback: acme.alerts.log_failure

tasks:
  - task_id: wait_for_orders
    operator: ExternalTaskSensor
    external_dag_id: orders_ingest
    external_task_id: check_orders
    execution_delta: 1h  # that DAG runs at 02:00, this one at 03:00
    failed_states: [failed, upstream_failed]
    mode: reschedule
    poke_interval: 5m
    timeout: 3h

  - group_id: revenue
    operator: TaskGroup
    tooltip: Revenue by day and country
    tasks:
      - task_id: build
        <<: *query
        sql: sql/daily_revenue.sql
        destination_dataset_table: mart.daily_revenue

      - task_id: check_total
        operator: BigQueryValueCheckOperator
        sql: sql/revenue_difference.sql
        pass_value: 0
    dependencies:
      - build >> check_total

  - group_id: customers
    operator: TaskGroup
    tooltip: One row for each customer
    tasks:
      - task_id: build
        <<: *query
        sql: sql/customers.sql
        destination_dataset_table: mart.customers

      - task_id: check_rows
        operator: BigQueryCheckOperator
        sql: SELECT COUNT(*) > 0 FROM mart.customers
    dependencies:
      - build >> check_rows

  # With a fixed run id, a retry repeats that run and does not start a second one.
  - task_id: trigger_export
    operator: TriggerDagRunOperator
    trigger_dag_id: revenue_export
    trigger_run_id: orders_mart_{{ data_interval_end | ds }}
    reset_dag_run: true
    conf:
      day: "{{ macros.ds_add(data_interval_end | ds, -1) }}"

dependencies:
  - wait_for_orders >> [revenue, customers] >> trigger_export
