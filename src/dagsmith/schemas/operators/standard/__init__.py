"""The built-in operators of Airflow's standard provider."""
