"""The built-in BigQuery operators."""
