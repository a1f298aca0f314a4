"""Short spellings of specs whose tasks run SQL."""

import json

import dagsmith


def sql(id, text, **more):
    return {"task_id": id, "operator": "SQLExecuteQueryOperator", "conn_id": "db", "sql": text, **more}


def copy(id, source, target, **more):
    return sql(id, f"INSERT INTO s.{target} SELECT * FROM s.{source}", **more)


def build(id, source, target, **more):
    job = {"operator": "BigQueryInsertJobOperator", "project_id": "acme-prod", "write_disposition": "WRITE_TRUNCATE"}
    return {
        "task_id": id,
        **job,
        "sql": f"SELECT * FROM `s.{source}`",
        "destination_dataset_table": f"s.{target}",
        **more,
    }


def empty(id, **more):
    return {"task_id": id, "operator": "EmptyOperator", **more}


def branch(id):
    return {"task_id": id, "operator": "BranchPythonOperator", "python_callable": "acme.jobs.pick"}


def group(id, *tasks, **more):
    return {"group_id": id, "operator": "TaskGroup", "tasks": tasks, **more}


def spec(*tasks, id="d", dag=(), **sections):
    return json.dumps({"dag": {"dag_id": id, **dict(dag)}, **sections, "tasks": tasks}, indent=1)


def compiled(project, *tasks, **sections):
    project.write({"d.yaml": spec(*tasks, **sections)})
    return dagsmith.compile_paths(["d.yaml"])


def edges_of(dag):
    return {f"{up}>{down}" for up, down in dag.edges}
