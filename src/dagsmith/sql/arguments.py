"""Find the tables that a task's arguments name, such as the destination of a load."""

from collections.abc import Callable

from dagsmith.model.dag import Task
from dagsmith.model.tables import Access, Table, Tables, TableUse
from dagsmith.model.values import Text, Value, is_given, items_of, text_of

Render = Callable[[Text], str]
"""Returns a text as the task gets it, with `ANY_TEXT` for what only a run knows."""


def declared(task: Task, name: str) -> Value | None:
    """Return a task's `sql_dialect`, `reads` or `writes`, unless that is an argument of its class."""
    return None if name in task.arguments else task.fields.get(name)


def declared_tables(task: Task, render: Render) -> tuple[TableUse, ...] | None:
    """Return the tables under `reads` and `writes`. Unless the result is None, the task's tables are complete."""
    reads, writes = declared(task, "reads"), declared(task, "writes")
    if not (is_given(reads) or is_given(writes)):
        return None
    names = [(each, Access.READ) for each in items_of(reads)] + [(each, Access.CHANGE) for each in items_of(writes)]
    return tuple(
        TableUse(Table(tuple(render(name).strip().replace("`", "").split("."))), access, name.span)
        for name, access in names
        if isinstance(name, Text)
    )


def tables_in_arguments(task: Task, render: Render) -> Tables:
    """Return the tables that the task uses besides those in its SQL. It is complete if we know what the class does."""
    if (uses := declared_tables(task, render)) is not None:
        return Tables(uses)
    named = task.get("destination_dataset_table") or task.get("destination_project_dataset_table")
    if not isinstance(named, Text):
        return Tables()
    access = Access.REPLACE if text_of(task.get("write_disposition")) == "WRITE_TRUNCATE" else Access.CHANGE
    return Tables((TableUse(table_of(tuple(render(named).split(".")), task), access, named.span),))


def table_of(parts: tuple[str, ...], task: Task) -> Table:
    """Complete a table's name with what the task says, such as its project and its connection."""
    if "BigQuery" not in task.class_name:
        return Table(parts, text_of(task.get("conn_id")) or "")
    project = text_of(task.get("project_id"))
    return Table((project, *parts) if project and len(parts) == 2 else parts, "bigquery")
