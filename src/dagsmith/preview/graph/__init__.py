"""Pictures of one DAG's tasks, or of the links between DAGs."""
