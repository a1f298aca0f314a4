"""Templates as Airflow will render them, with no Airflow."""
