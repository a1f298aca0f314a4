# yaml-language-server: $schema=../.dagsmith/schemas/spec.json
metadata:
  title: A first pipeline
  jira: DATA-1

dag:
  dag_id: hello
  schedule: 0 6 * * *

tasks:
  - task_id: extract
    operator: BashOperator
    bash_command: echo "extracting {{ ds }}"

  - use: load_table
    for_each:
      table: [orders, customers]
    group_id: ${each.table}
    depends_on: extract
    with:
      table: ${each.table}
