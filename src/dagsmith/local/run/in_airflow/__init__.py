"""Runs in the Airflow environment, on any Python that Airflow does."""
