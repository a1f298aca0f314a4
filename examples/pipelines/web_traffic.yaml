# Waits for a table that another system writes, then merges its totals with inline SQL.
variables:
  VAR__SHARD__VAR: events_{{ (data_interval_end - macros.timedelta(days=1)) | ds_nodash }}

metadata:
  title: Daily page views
  owner: analytics
  jira: DATA-104

dag:
  dag_id: web_traffic
  description: Counts yesterday's views and visitors for each page.
  schedule: 30 7 * * *
  timezone: Europe/Berlin
  start_date: 2026-01-01
  tags: [web]

gcp:
  project_id: acme-analytics
  location: EU

default_args:
  owner: analytics
  retries: 2
  retry_delay: 10m

user_defined_macros:
  bot_pattern: (?i)\b(bot|crawler|spider)\b

tasks:
  - task_id: wait_for_events
    operator: BigQueryTableExistenceSensor
    dataset_id: tracking
    table_id: ${VAR__SHARD__VAR}
    mode: reschedule
    poke_interval: 15m
    timeout: 8h

  - task_id: merge_page_views
    operator: BigQueryInsertJobOperator
    maximum_bytes_billed: 50_000_000_000
    execution_timeout: 30m
    sql: |
      MERGE mart.page_views AS known
      USING (
        SELECT
          event_date,
          REGEXP_REPLACE(page_url, r'\?.*$', '') AS page,
          COUNT(*) AS views,
          COUNT(DISTINCT visitor_id) AS visitors
        FROM tracking.${VAR__SHARD__VAR}
        WHERE NOT REGEXP_CONTAINS(user_agent, r'{{ bot_pattern }}')
        GROUP BY event_date, page
      ) AS fresh
      ON known.event_date = fresh.event_date AND known.page = fresh.page
      WHEN MATCHED THEN UPDATE SET views = fresh.views, visitors = fresh.visitors
      WHEN NOT MATCHED THEN INSERT ROW

dependencies:
  - wait_for_events >> merge_page_views
