metadata:
  title: The shop's dbt project, built every day
  owner: analytics
  jira: DATA-140

dag:
  dag_id: shop
  schedule: "0 5 * * *"
  start_date: 2026-01-01
  tags: [dbt]
  # DuckDB lets one process at a time open its file. A real warehouse needs neither limit.
  max_active_runs: 1
  max_active_tasks: 1
  params:
    database: /tmp/shop.duckdb

default_args:
  owner: analytics
  execution_timeout: 30m

tasks:
  - group_id: shop
    dbt:
      project: ../shop
      manifest: ../shop/manifest.json
      vars: {day: "{{ ds }}"}
    default_args:
      env: {SHOP_DATABASE: "{{ params.database }}"}

  - task_id: announce
    operator: BashOperator
    bash_command: echo "The revenue up to {{ ds }} is ready."
    depends_on: [shop.revenue]
