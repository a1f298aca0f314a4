"""The editor follows `$file` and `$glob`."""

import pytest

from dagsmith import Options
from dagsmith.lsp.completion import complete
from dagsmith.lsp.definition import definitions_at
from dagsmith.lsp.documents import Document
from dagsmith.lsp.session import Session

SPEC = """dag: {dag_id: d}
tasks:
  - task_id: t_${each.t.name}
    for_each: {t: {$file: NAME}}
    operator: EmptyOperator
    retries: ${each.t.tries:-1}
"""
DATA = {"t.csv": "name,tries\na,%s\n", "t.yaml": "- {name: a, tries: %s}", "t.json": '[{"name": "a", "tries": "%s"}]'}


def typed(session, path, text):
    session.put(Document.of(path.as_uri(), 1, path, text))
    return session.analysis(path)


@pytest.mark.parametrize("name", DATA)
def test_a_data_file_is_checked_found_and_completed_from(project, name):
    text, session, spec = SPEC.replace("NAME", name), Session(Options()), project.path / "s.yaml"
    project.write({"dagsmith.yaml": "", "s.yaml": text, name: DATA[name] % 2})
    (found,) = typed(session, project.path / name, DATA[name] % "many").diagnostics
    assert found.span.text.strip('"') == "many"
    assert typed(session, project.path / name, DATA[name] % 3).diagnostics == []
    (place,) = definitions_at(session, typed(session, spec, text), text.index(name) + 1)
    assert place.file.path.name == name
    assert "each.t.tries" in [each.label for each in complete(session, spec, text.index("tries:-"))]
