specs: [specs]
output_dir: dags

variables:
  VAR__PROJECT__VAR: acme-analytics

defaults:
  metadata: {owner: analytics, jira: DATA-120}
  dag:
    start_date: 2026-01-01
    tags: [warehouse]
  gcp:
    project_id: ${VAR__PROJECT__VAR}
    location: EU
  default_args:
    owner: analytics
    execution_timeout: 1h
  operators:
    BigQueryInsertJobOperator:
      maximum_bytes_billed: 100000000000
  infer_dependencies: true
