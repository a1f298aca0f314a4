# Python tasks side by side in a group, whose results the next task collects. Needs no cloud account.
x-count: &count
  operator: PythonOperator
  python_callable: acme.access_logs.most_common

metadata:
  title: Summarise the web server's log
  owner: site-reliability
  jira: OPS-31

dag:
  dag_id: access_log_report
  description: Reports the busiest pages and the status codes in the last rotated log.
  schedule: 15 1 * * *
  start_date: 2026-01-01
  tags: [web]
  params:
    log_file: /var/log/nginx/access.log.1

default_args:
  owner: site-reliability
  retries: 1
  execution_timeout: 10m

tasks:
  - task_id: skip_if_empty
    operator: BashOperator
    bash_command: test -f "$LOG" && { test -s "$LOG" || exit 99; }
    env: {LOG: "{{ params.log_file }}"}
    append_env: true
    skip_on_exit_code: 99

  - group_id: count
    operator: TaskGroup
    tasks:
      - task_id: pages
        <<: *count
        op_kwargs: {field: path, top: 3}

      - task_id: statuses
        <<: *count
        op_kwargs: {field: status, top: 10}

  - task_id: summarise
    operator: PythonOperator
    python_callable: acme.access_logs.summarise

dependencies:
  - skip_if_empty >> count >> summarise
