"""The work of `dagsmith lineage`: which tasks build each table, and which read it."""
