# Shell commands, inline and from a file. Needs no cloud account.
metadata:
  title: Back up the service's configuration
  owner: site-reliability
  jira: OPS-32

dag:
  dag_id: config_backup
  description: Packs a folder every week, and proves that the archive restores.
  schedule: 0 4 * * 0
  start_date: 2026-01-01
  tags: [housekeeping]
  params:
    source: /etc/acme
    backups: /var/backups/acme

default_args:
  owner: site-reliability
  retries: 1
  execution_timeout: 15m
  # Params go through the environment, so that the shell never reads them as code.
  append_env: true
  env:
    SOURCE: "{{ params.source }}"
    ARCHIVE: "{{ params.backups }}/config-{{ data_interval_end | ds }}.tar.gz"

tasks:
  - task_id: pack
    operator: BashOperator
    bash_command: |
      set -euo pipefail
      mkdir -p "$(dirname "$ARCHIVE")"
      tar -czf "$ARCHIVE" -C "$SOURCE" .

  - task_id: verify
    operator: BashOperator
    bash_command: scripts/verify_backup.sh

dependencies:
  - pack >> verify
