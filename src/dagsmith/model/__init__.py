"""The resolved DAG that the checks, the emitter and the previews all read."""
