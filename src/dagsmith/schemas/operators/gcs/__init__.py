"""The built-in Cloud Storage operators."""
