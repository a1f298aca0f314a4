"""What changes in Airflow between a git revision and the working tree."""
