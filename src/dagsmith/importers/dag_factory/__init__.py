"""Reads dag-factory's files, of the old form (0.23 and earlier) and of 1.x. It runs and imports nothing."""
