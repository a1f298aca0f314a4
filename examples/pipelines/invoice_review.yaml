# A branch and its join. Needs no cloud account.
metadata:
  title: Approve or hold the day's invoices
  owner: finance-systems
  jira: FIN-12

dag:
  dag_id: invoice_review
  description: Approves the open invoices, unless one is over the limit.
  schedule: 0 9 * * 1-5
  timezone: Europe/London
  start_date: 2026-01-01
  tags: [finance]
  params:
    folder: /srv/invoices
    limit:
      default: 10000
      type: integer
      minimum: 0
      description: One invoice above this amount holds the whole batch.

default_args:
  owner: finance-systems
  retries: 1

tasks:
  - task_id: read_invoices
    operator: PythonOperator
    python_callable: acme.invoices.read_open

  - task_id: choose_route
    operator: BranchPythonOperator
    python_callable: acme.invoices.choose_route

  - task_id: approve
    operator: PythonOperator
    python_callable: acme.invoices.record_decision
    op_kwargs: {decision: approved}

  - task_id: hold
    operator: PythonOperator
    python_callable: acme.invoices.record_decision
    op_kwargs: {decision: held}

  # One branch is always skipped. With the default rule the join would be skipped too.
  - task_id: decided
    operator: EmptyOperator
    trigger_rule: none_failed_min_one_success

  - task_id: report
    operator: BashOperator
    bash_command: cat "$FOLDER/decision.txt"
    env: {FOLDER: "{{ params.folder }}"}
    append_env: true

dependencies:
  - read_invoices >> choose_route >> [approve, hold] >> decided >> report
