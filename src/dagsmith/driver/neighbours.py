"""The other specs of a project, as far as the checks across DAGs need them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dagsmith.diagnostics import Report
from dagsmith.driver.discovery import Targets
from dagsmith.driver.spec import compile_spec
from dagsmith.driver.workspace import Workspace, Workspaces
from dagsmith.model.summary import Summary
from dagsmith.source.files import real

_WRITTEN_ID = re.compile(r"""(?<!\w)dag_id["']?\s*:\s*["']?([^\s,}"']+)""")


def neighbours(
    workspace: Workspace, own: Iterable[Summary], compiled: Iterable[Path], workspaces: Workspaces
) -> list[Summary]:
    """Compiles only the specs that can bear on these DAGs, so that checking one spec of a thousand stays quick."""
    project, done = workspace.project, set(map(real, compiled))
    if project.root is None or workspace.report.failed:
        return []
    paths = Targets(project.specs or (project.root,)).find(workspaces, Report())
    others = (path for path in paths if real(path) not in done and workspaces.of(path.parent) is workspace)
    texts = {path: file.text for path in others if (file := workspace.files.read(path, Report()))}
    found: list[Summary] = []
    fresh = list(own)
    while fresh and texts:
        wanted = set(_words(fresh))
        has_assets = any(summary.awaited_assets for summary in fresh)
        chosen = [path for path, text in texts.items() if _may_matter(text, wanted, has_assets)]
        specs = (compile_spec(path, workspace) for path in chosen if texts.pop(path) is not None)
        fresh = [Summary.of(dag) for spec in specs if spec for dag in spec.dags if dag.id]
        found += fresh
    return found


def _words(summaries: list[Summary]) -> Iterator[str]:
    for summary in summaries:
        yield summary.id.lower()
        yield from (tie.dag.text.lower() for tie in summary.ties)


def _may_matter(text: str, wanted: set[str], has_assets: bool) -> bool:
    ids = _WRITTEN_ID.findall(text)
    if not ids or any(
        not re.fullmatch(r"[\w.-]+", id) for id in ids
    ):  # its id is put together from elsewhere
        return True
    if has_assets and ("outlets" in text or "use" in text):
        return True
    return not wanted.isdisjoint(re.findall(r"[\w.-]+", text.lower()))
