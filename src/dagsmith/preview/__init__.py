"""What a DAG will do, seen before it is deployed: `render`, `graph` and `diff`."""
