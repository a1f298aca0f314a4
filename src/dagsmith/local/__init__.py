"""Work with an Airflow environment on this machine."""
