"""Files to nodes. Every key and value keeps its span and its text as typed."""
