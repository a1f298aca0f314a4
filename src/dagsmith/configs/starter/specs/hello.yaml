metadata:
  title: A first pipeline
  owner: data-team
  jira: DATA-1

dag:
  dag_id: hello
  schedule: 0 6 * * *
  start_date: 2026-01-01

tasks:
  - task_id: extract
    operator: BashOperator
    bash_command: echo "extracting {{ ds }}"

  - task_id: load
    operator: BashOperator
    bash_command: echo "loading {{ ds }}"

dependencies:
  - extract >> load
