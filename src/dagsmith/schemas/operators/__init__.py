"""The built-in operators. Each public subclass of `Task` in here stands for the Airflow class of its name."""
