"""Give each task the tables that it reads and writes, from its SQL and its arguments."""

from msgspec.structs import replace

from dagsmith.jinja.tags import blank_tags
from dagsmith.model.dag import Dag, Task
from dagsmith.model.tables import ANY_TEXT, Tables, TableUse
from dagsmith.sql.arguments import table_of, tables_in_arguments
from dagsmith.sql.queries import queries_of


def find_tables(dag: Dag) -> Dag:
    return dag.with_tasks(lambda task: replace(task, tables=_tables_of(task, dag)))


def _tables_of(task: Task, dag: Dag) -> Tables:
    named = tables_in_arguments(task, lambda text: blank_tags(text.as_written, ANY_TEXT))
    uses, complete = [], named.complete
    for query in queries_of(task, dag):
        from dagsmith.sql.reading import read_sql

        reading = read_sql(blank_tags(query.text), query.dialect)
        uses += [TableUse(table_of(each.parts, task), each.access, query.span) for each in reading.mentions]
        complete &= reading.complete
    return Tables((*uses, *named.uses), complete)
