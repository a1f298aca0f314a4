metadata:
  title: Churn scores

dag:
  dag_id: churn_scores
  schedule:
    assets:
      - bigquery://${VAR__PROJECT__VAR}/marts/customer_value

tasks:
  - task_id: score
    operator: KubernetesPodOperator
    name: churn-score
    namespace: data-jobs
    image: europe-docker.pkg.dev/${VAR__PROJECT__VAR}/jobs/churn:1.8.2
    arguments: [score, --project, "${VAR__PROJECT__VAR}", --run, "{{ run_id }}"]
    container_resources:
      $call: kubernetes.client.V1ResourceRequirements
      requests: {cpu: "2", memory: "${VAR__MODEL_MEMORY__VAR}"}
      limits: {memory: "${VAR__MODEL_MEMORY__VAR}"}
    secrets:
      - $call: airflow.providers.cncf.kubernetes.secret.Secret
        $args: [env, MODEL_STORE_TOKEN, model-store, token]

  - task_id: publish
    when: ${VAR__PUBLISH__VAR}
    operator: BigQueryInsertJobOperator
    sql: SELECT * FROM `{{ project }}.models.churn_scores`
    destination_dataset_table: crm.churn_scores
    write_disposition: WRITE_TRUNCATE
    depends_on: score
