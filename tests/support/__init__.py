"""Fixtures and tools that the tests share."""
