# Has no schedule: orders_mart starts it, or a person does. So the day is a param, not `ds`.
variables:
  VAR__PROJECT__VAR: acme-analytics
  VAR__TABLE__VAR: revenue_{{ params.day | replace('-', '') }}
  VAR__FOLDER__VAR: revenue/{{ params.day }}/

metadata:
  title: Send a day's revenue to finance
  owner: analytics
  jira: DATA-103

dag:
  dag_id: revenue_export
  description: Exports one day of revenue as CSV to the finance team's bucket.
  is_paused_upon_creation: false  # a paused DAG would only queue the runs that it is sent
  tags: [orders, export]
  params:
    day:
      type: string
      format: date
      description: The day to export.

gcp:
  project_id: ${VAR__PROJECT__VAR}
  location: EU

default_args:
  owner: analytics
  retries: 2

tasks:
  - task_id: select_day
    operator: BigQueryInsertJobOperator
    sql: SELECT * FROM mart.daily_revenue WHERE order_date = @day
    query_params:
      - name: day
        parameterType: {type: DATE}
        parameterValue: {value: "{{ params.day }}"}
    destination_dataset_table: scratch.${VAR__TABLE__VAR}
    write_disposition: WRITE_TRUNCATE
    maximum_bytes_billed: 1_000_000_000

  # Any job other than a query is written in BigQuery's own form.
  - task_id: extract_csv
    operator: BigQueryInsertJobOperator
    configuration:
      extract:
        sourceTable:
          projectId: ${VAR__PROJECT__VAR}
          datasetId: scratch
          tableId: ${VAR__TABLE__VAR}
        destinationUris:
          - gs://acme-staging/${VAR__FOLDER__VAR}part-*.csv
        destinationFormat: CSV

  - task_id: deliver
    operator: GCSToGCSOperator
    source_bucket: acme-staging
    source_object: ${VAR__FOLDER__VAR}
    destination_bucket: acme-finance-inbox

  - task_id: clean_staging
    operator: GCSDeleteObjectsOperator
    bucket_name: acme-staging
    prefix: ${VAR__FOLDER__VAR}

dependencies:
  - select_day >> extract_csv >> deliver >> clean_staging
