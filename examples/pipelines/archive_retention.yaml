# Deletes one day's folders. A templated prefix that comes out empty fails its task and deletes nothing.
variables:
  VAR__EXPIRED__VAR: "{{ (data_interval_end - macros.timedelta(days=params.keep_days)) | ds_nodash }}"

metadata:
  title: Expire archived exports
  owner: data-platform
  jira: DATA-105

dag:
  dag_id: archive_retention
  description: Deletes the archived files that have reached the end of their retention.
  schedule: 0 5 * * *
  start_date: 2026-01-01
  catchup: true  # each run deletes one day, so none may be missed
  tags: [housekeeping]
  params:
    keep_days:
      default: 400
      type: integer
      minimum: 90
      description: The age of the day to delete.

default_args:
  owner: data-platform
  retries: 2
  bucket_name: acme-archive  # reaches every task that takes it

tasks:
  - task_id: delete_orders
    operator: GCSDeleteObjectsOperator
    prefix: orders/${VAR__EXPIRED__VAR}/

  - task_id: delete_refunds
    operator: GCSDeleteObjectsOperator
    prefix: refunds/${VAR__EXPIRED__VAR}/

  - task_id: done
    operator: EmptyOperator

dependencies:
  - "[delete_orders, delete_refunds] >> done"
