# Waits for yesterday's export, loads it into its partition, checks it and archives the files.
variables:
  VAR__PROJECT__VAR: acme-analytics
  VAR__LANDING__VAR: acme-landing
  # The day before the run fires, on Airflow 2 and 3 alike. `ds` differs between them.
  VAR__DAY__VAR: "{{ (data_interval_end - macros.timedelta(days=1)) | ds_nodash }}"

metadata:
  title: Load the shop's daily order export
  owner: data-platform
  jira: DATA-101

dag:
  dag_id: orders_ingest
  description: Loads yesterday's orders from Cloud Storage into BigQuery.
  schedule: 0 2 * * *
  start_date: 2026-01-01
  tags: [orders, ingest]

gcp:
  project_id: ${VAR__PROJECT__VAR}
  location: EU

default_args:
  owner: data-platform
  retries: 2
  retry_delay: 5m
  on_failure_callback: acme.alerts.log_failure

tasks:
  - task_id: wait_for_export
    operator: GCSObjectsWithPrefixExistenceSensor
    bucket: ${VAR__LANDING__VAR}
    prefix: orders/${VAR__DAY__VAR}/_SUCCESS
    mode: reschedule
    poke_interval: 5m
    timeout: 3h

  # Replacing one partition makes a retry harmless.
  - task_id: load_orders
    operator: GCSToBigQueryOperator
    bucket: ${VAR__LANDING__VAR}
    source_objects:
      - orders/${VAR__DAY__VAR}/*.csv
    destination_project_dataset_table: ${VAR__PROJECT__VAR}.raw.orders${{ (data_interval_end - macros.timedelta(days=1)) | ds_nodash }}
    source_format: CSV
    skip_leading_rows: 1
    write_disposition: WRITE_TRUNCATE
    time_partitioning: {type: DAY, field: order_date}
    schema_fields:
      - {name: order_id, type: STRING, mode: REQUIRED}
      - {name: customer_id, type: STRING, mode: REQUIRED}
      - {name: order_date, type: DATE, mode: REQUIRED}
      - {name: country, type: STRING}
      - {name: amount, type: NUMERIC}

  - task_id: check_orders
    operator: BigQueryCheckOperator
    sql: |
      SELECT COUNT(*) > 0, COUNT(*) = COUNT(DISTINCT order_id)
      FROM `${VAR__PROJECT__VAR}.raw.orders`
      WHERE order_date = PARSE_DATE('%Y%m%d', '${VAR__DAY__VAR}')

  - task_id: archive_export
    operator: GCSToGCSOperator
    source_bucket: ${VAR__LANDING__VAR}
    source_object: orders/${VAR__DAY__VAR}/
    destination_bucket: acme-archive
    move_object: true

dependencies:
  - wait_for_export >> load_orders >> check_orders >> archive_export
