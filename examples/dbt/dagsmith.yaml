specs: [specs]
output_dir: dags

# From 1.12, dbt-core downloads a binary while it installs.
requirements: ["dbt-core<1.12"]
