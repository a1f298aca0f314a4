"""Readers: each turns a node into a value, or reports why it cannot."""
