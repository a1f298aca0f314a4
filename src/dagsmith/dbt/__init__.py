"""dbt projects: their manifests, selections, and the tasks and commands that build them. dbt itself is never run."""
