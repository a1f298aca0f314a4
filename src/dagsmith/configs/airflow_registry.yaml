# The names that `operator:` takes besides those in the catalog. Modules are Airflow 3's.
airflow_class_registry:
  standard:
    EmptyOperator:
      module: airflow.providers.standard.operators.empty
      class: EmptyOperator
      type: operator
      alias: DummyOperator
    BashOperator:
      module: airflow.providers.standard.operators.bash
      class: BashOperator
      type: operator
    PythonOperator:
      module: airflow.providers.standard.operators.python
      class: PythonOperator
      type: operator
    BranchPythonOperator:
      module: airflow.providers.standard.operators.python
      class: BranchPythonOperator
      type: operator
    TriggerDagRunOperator:
      module: airflow.providers.standard.operators.trigger_dagrun
      class: TriggerDagRunOperator
      type: operator
    ExternalTaskSensor:
      module: airflow.providers.standard.sensors.external_task
      class: ExternalTaskSensor
      type: sensor
    TaskGroup:
      module: airflow.sdk
      class: TaskGroup
      type: util
    Param:
      module: airflow.sdk
      class: Param
      type: model
  third_party:
    BigQueryInsertJobOperator:
      module: airflow.providers.google.cloud.operators.bigquery
      class: BigQueryInsertJobOperator
      type: operator
    BigQueryCheckOperator:
      module: airflow.providers.google.cloud.operators.bigquery
      class: BigQueryCheckOperator
      type: operator
    BigQueryValueCheckOperator:
      module: airflow.providers.google.cloud.operators.bigquery
      class: BigQueryValueCheckOperator
      type: operator
    BigQueryTableExistenceSensor:
      module: airflow.providers.google.cloud.sensors.bigquery
      class: BigQueryTableExistenceSensor
      type: sensor
    GCSToBigQueryOperator:
      module: airflow.providers.google.cloud.transfers.gcs_to_bigquery
      class: GCSToBigQueryOperator
      type: operator
    GCSToGCSOperator:
      module: airflow.providers.google.cloud.transfers.gcs_to_gcs
      class: GCSToGCSOperator
      type: operator
    GCSDeleteObjectsOperator:
      module: airflow.providers.google.cloud.operators.gcs
      class: GCSDeleteObjectsOperator
      type: operator
    GCSObjectsWithPrefixExistenceSensor:
      module: airflow.providers.google.cloud.sensors.gcs
      class: GCSObjectsWithPrefixExistenceSensor
      type: sensor

# Put on every BigQuery SQL job. Each value is cleaned into a valid label when the task runs.
finops_labels:
  dag_id: "{{ dag.dag_id }}"
  task_id: "{{ task.task_id }}"
  execution_date: "{{ (dag_run.logical_date or dag_run.run_after).strftime('%Y%m%d') }}"
  instance_name: "{{ var.value.get('composer_env_name', 'composer') }}"
  run_id: "{{ run_id }}"
