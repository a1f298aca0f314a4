# yaml-language-server: $schema=../.dagsmith/schemas/template.json
description: Loads one table, and then checks it.

inputs:
  table:
    type: string
    description: The table's name.
  checked:
    type: boolean
    default: true

tasks:
  - task_id: load
    operator: BashOperator
    bash_command: echo "loading ${VAR__WAREHOUSE__VAR}.${inputs.table} for {{ ds }}"

  - task_id: check
    operator: BashOperator
    bash_command: echo "checking ${VAR__WAREHOUSE__VAR}.${inputs.table}"
    depends_on: load
    when: ${inputs.checked}
