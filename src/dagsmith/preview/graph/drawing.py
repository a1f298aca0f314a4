"""A compilation as a picture, in one of the formats."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache

from dagsmith.diagnostics import Report
from dagsmith.driver.compile import Compilation
from dagsmith.driver.discovery import Targets
from dagsmith.driver.spec import compile_spec
from dagsmith.driver.workspace import Workspaces
from dagsmith.model.dag import Dag
from dagsmith.preview.graph.dot import as_dot
from dagsmith.preview.graph.html import as_html
from dagsmith.preview.graph.mermaid import as_mermaid
from dagsmith.preview.graph.project import picture_of_dags
from dagsmith.preview.graph.tasks import picture_of_tasks
from dagsmith.preview.graph.text import as_text
from dagsmith.source.files import real


def draw(dags: list[Dag], compilation: Compilation, workspaces: Workspaces, form: str, now: datetime) -> str:
    """One DAG is drawn as its tasks, and several as the links between them."""
    secrets, others = compilation.secrets, cache(lambda: set(_other_ids(compilation, workspaces)))
    picture = picture_of_tasks(dags[0], secrets) if len(dags) == 1 else picture_of_dags(dags, others, secrets)
    if form == "html":
        return as_html(picture, secrets, now)
    return {"text": as_text, "mermaid": as_mermaid, "dot": as_dot}[form](picture)


def _other_ids(compilation: Compilation, workspaces: Workspaces) -> Iterator[str]:
    """Of the DAGs that are in the targets' projects, but not among the targets."""
    done = {real(spec.path) for spec in compilation.specs}
    projects = (workspace.project for workspace in compilation.workspaces)
    folders = tuple(path for each in projects if each.root for path in each.specs or (each.root,))
    for path in Targets(folders).find(workspaces, Report()) if folders else ():
        if real(path) not in done and (spec := compile_spec(path, workspaces.of(path.parent))):
            yield from (dag.id for dag in spec.dags)
