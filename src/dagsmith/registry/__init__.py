"""Names to classes: the registry, the catalog of signatures, and one table per Airflow target."""
