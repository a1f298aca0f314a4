specs: [specs]
output_dir: dags

variables:
  VAR__PROJECT__VAR: acme-dev
  VAR__LANDING__VAR: ${VAR__PROJECT__VAR}-landing
  VAR__MODEL_MEMORY__VAR: 2Gi
  VAR__PUBLISH__VAR: false

defaults:
  metadata: {owner: data-platform, jira: DATA-100}
  dag:
    start_date: 2026-01-01
    tags: [platform]
  gcp:
    project_id: ${VAR__PROJECT__VAR}
    location: EU
  default_args:
    retries: 2
    retry_delay: 5m
    execution_timeout: 2h
  operators:
    BigQueryInsertJobOperator:
      maximum_bytes_billed: 10000000000

environments:
  dev:
    overrides:
      dag: {tags: [dev]}
  prod:
    output_dir: build/prod
    variables:
      VAR__PROJECT__VAR: acme-prod
      VAR__MODEL_MEMORY__VAR: 16Gi
      VAR__PUBLISH__VAR: true
    overrides:
      dag: {is_paused_upon_creation: false}
      default_args: {on_failure_callback: acme.alerts.log_failure}
      operators:
        BigQueryInsertJobOperator:
          maximum_bytes_billed: 1000000000000
