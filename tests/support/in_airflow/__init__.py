"""The half of the harness that runs in Airflow's interpreter. `real_airflow.py` is its only client."""
