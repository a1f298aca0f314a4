"""Mistakes in a fixture table are named by file and line, before anything starts."""

import pytest

SPEC = "dag: {dag_id: a}\ntasks: [{task_id: t, operator: EmptyOperator}]"
SCHEMA = b'[{"name": "id", "type": "INTEGER"}, {"name": "name", "type": "STRING"}]'
PASSED = "cannot run"  # the interpreter, which comes after the fixtures


@pytest.mark.parametrize(
    ("rows", "schema", "said"),
    [
        (b'\xef\xbb\xbfID,name\r\n1,"a\r\nb"\r\n\r\n', b"\xef\xbb\xbf" + SCHEMA, PASSED),
        (b"id\n" + b"9" * 200_000, None, PASSED),
        (b"name,id\n7,1\n", SCHEMA, "t.csv:1: the columns are `name,id`, and t.schema.json has `id,name`"),
        (b"a,b\n1,2\n3,4,5\n", None, "t.csv:3: this row has 3 values, and the first line 2"),
        (b"a;b\n1;2\n", None, "t.csv:1: separate the columns with commas"),
        (b"a\nZo\xeb\n", None, "t.csv:2: save the file as UTF-8"),
        (b'a\n"open\n', None, "t.csv:2: check the quotes"),
        (b"", None, "t.csv:1: the first line must have the columns' names"),
        (None, b"[\n{name: id}]", "t.schema.json:2: this is not JSON"),
        (None, b'{"fields": []}', "t.schema.json:1: a schema is a list of fields"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_said(project, rows, schema, said):
    project.write({"a.yaml": SPEC})
    dataset = project.path / "fixtures/bigquery/raw"
    dataset.mkdir(parents=True)
    for name, content in (("t.csv", rows), ("t.schema.json", schema)):
        if content is not None:
            (dataset / name).write_bytes(content)
    done = project.cli("run", "a.yaml", "--emulate", "--yes", "--python", "nowhere")
    assert (done.exit_code, said in done.stderr) == (1, True), done.stderr
