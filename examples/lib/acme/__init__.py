"""The functions that the example pipelines call."""
