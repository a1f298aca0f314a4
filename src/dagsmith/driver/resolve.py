"""Writes specs after all expansion, as YAML that compiles to the same DAGs. This is `dagsmith resolve`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from dagsmith.diagnostics import Span
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.diagnostics.text import printable, shown_path
from dagsmith.driver.compile import Compilation
from dagsmith.expand.variables import escape
from dagsmith.jinja import tags
from dagsmith.model.dag import Dag, Group, Role, Task
from dagsmith.syntax.files import absolute, relative
from dagsmith.syntax.nodes import Entry, Mapping, Node, Scalar, Sequence, entry, items_of, map_under, tasks_in, texts_of
from dagsmith.syntax.write import dump, lines_of

_FARTHEST_COLUMN = 60


class Resolved(NamedTuple):
    """The spec of one DAG after all expansion."""

    path: Path
    texts: Any  # its keys and values, as plain maps, lists and texts
    layout: Mapping  # the same tree, which says how each text is quoted and where it came from
    inferred: list[str]  # a line for each edge that `infer_dependencies` adds, with its tables
    dbt_tasks: list[str]  # a line for each task that a dbt group makes, with the tasks before it


def resolve(compilation: Compilation, home: Path | None = None) -> Iterator[Resolved]:
    """Yield each DAG of the specs that have no error. `home` is the folder that they will be saved in."""
    for spec in (spec for spec in compilation.specs if spec.is_valid):
        for expanded, dag in zip(spec.expanded, spec.dags, strict=True):
            kept = _without_left_out(expanded, dag)
            flat = _relocated(kept, dag, spec.workspace.project.root, home or spec.path.parent)
            inferred = [f"{up} >> {down}  ({tables})" for (up, down), tables in dag.graph.inferred.items()]
            made = (id for id, task in dag.tasks.items() if task.dbt)
            lines = [f"{id}  (after {', '.join(ups)})" if (ups := dag.graph.above.get(id)) else id for id in made]
            yield Resolved(spec.path, texts_of(flat), flat, inferred, lines)


def as_yaml(specs: list[Resolved], *, origins: bool) -> str:
    """Return a YAML document for each spec. `origins` adds a comment that says where each value came from."""
    write = _with_origins if origins else dump
    return "---\n".join(
        f"# Resolved from {printable(shown_path(path))}\n{write(_filled(layout, texts))}"
        + _comments("dbt gives these tasks", dbt_tasks)
        + _comments("infer_dependencies adds these edges, for these tables", inferred)
        for path, texts, layout, inferred, dbt_tasks in specs
    )


def _comments(title: str, items: list[str]) -> str:
    lines = "".join(f"#   {printable(line)}\n" for line in items)
    return lines and f"# {title}:\n{lines}"


def _filled(node: Node, texts: Any) -> Node:
    if isinstance(node, Mapping):
        pairs = zip(node.entries.items(), texts.items(), strict=True)
        entries = {
            name: Entry(replace(key, text=escape(text)), _filled(value, inner))
            for (name, (key, value)), (text, inner) in pairs
        }
        return Mapping(entries, node.span)
    if isinstance(node, Sequence):
        return Sequence(list(map(_filled, node.items, texts)), node.span)
    return replace(node, text=escape(texts)) if isinstance(node, Scalar) else node


def _with_origins(spec: Node) -> str:
    """Write the spec with a comment beside each value."""
    lines = list(lines_of(spec))
    for line in lines:
        holds_value = isinstance(line.node, Scalar) or not line.text.endswith(":")
        if line.span and holds_value:
            line.remark = printable(_origin(line.span))
    column = min(_FARTHEST_COLUMN, max(len(line.first_row) for line in lines if line.remark))
    return "".join(line.written(column) for line in lines)


def _origin(span: Span) -> str:
    """Return `file:line` for a value, followed by where each variable in it was set."""
    path = span.file.path
    place = f"{shown_path(path)}:{span.line}" if path.is_absolute() else str(path)
    sources = [f"{note.label.split('`')[1]} from {_origin(note.span)}" for note in span.via if note.source]
    return f"{place} ({', '.join(sources)})" if sources else place


def _relocated(spec: Mapping, dag: Dag, project: Path | None, home: Path) -> Mapping:
    """Rewrite the spec's paths to files, so that they still work from the folder `home`."""
    of_dbt = {span: path for group in dag.groups.values() if group.dbt for span, path in group.dbt.paths}
    if not dag.sources and not of_dbt:
        return spec
    root = project if project and home.is_relative_to(project) else home
    include_folders: dict[Path, None] = {}

    def move(node: Node) -> Node:
        if isinstance(node, Mapping):
            return replace(node, entries={name: Entry(key, move(value)) for name, (key, value) in node.entries.items()})
        if isinstance(node, Sequence):
            return replace(node, items=list(map(move, node.items)))
        if not isinstance(node, Scalar) or not node.span.is_written or node.span.folder == home:
            return node
        if of_dbt and node.span in of_dbt:
            return replace(node, text=relative(of_dbt[node.span], home))
        path = absolute(node.span.folder / node.text.strip())
        file = next((each for each in dag.sources.values() if each.path == path), None)
        if node.span.folder.is_absolute() and tags.includes(file.text if file else node.text):
            include_folders[node.span.folder] = None
        return replace(node, text=relative(path, root)) if file else node

    moved = map_under(move(spec))
    section = moved.get("dag")
    if not include_folders or not isinstance(section, Mapping):
        return moved
    added = (Scalar(relative(folder, home), NOWHERE) for folder in include_folders)
    search_path = Sequence([*items_of(section.get("template_searchpath")), *added], NOWHERE)
    return _with_entry(moved, "dag", _with_entry(section, "template_searchpath", search_path))


def _with_entry(mapping: Mapping, key: str, value: Node) -> Mapping:
    return Mapping(mapping.entries | entry(key, value), mapping.span)


def _without_left_out(spec: Mapping, dag: Dag) -> Mapping:
    """Remove the tasks that `when` left out, and write the dependencies anew between those that remain."""
    if not _has_left_out(spec):
        return spec
    pruned, lines = _pruned(spec, dag.root), list(_dependency_lines(dag))
    return _with_entry(pruned, "dependencies", Sequence(lines, spec.span)) if lines else pruned


def _dependency_lines(dag: Dag) -> Iterator[Node]:
    paths = dict(_paths(dag.root, ""))

    def operand(ids: tuple[str, ...]) -> str:
        names = ", ".join(paths[each] for each in ids)
        return names if len(ids) == 1 else f"[{names}]"

    of_dbt = {task.span for task in dag.tasks.values() if task.dbt}  # the edges of a manifest have its tasks' place
    written = (link for link in dag.graph.links() if link.span not in of_dbt)
    for link in (link for link in written if dag.graph.inferred.keys().isdisjoint(link.pairs())):
        arrow, quote = "<<" if link.backwards else ">>", "'" if '"' in link.label else '"'
        label = f" {quote}{link.label}{quote} {arrow}" if link.label else ""
        yield Scalar(f"{operand(link.left)} {arrow}{label} {operand(link.right)}", link.span, plain=True)


def _has_left_out(group: Mapping) -> bool:
    """Return whether anything in the group was left out. After expansion, only such members still have `when`."""
    return any("when" in member.entries or _has_left_out(member) for member in tasks_in(group))


def _remains(member: Mapping) -> bool:
    tasks = member.get("tasks")
    return "when" not in member.entries and (tasks is None or any(map(_remains, tasks_in(member))))


def _pruned(member: Mapping, built: Group | Task) -> Mapping:
    """Keep the members that remain, without their dependencies, which may name a task that was left out."""
    kept = member.without("dependencies", "depends_on")
    if isinstance(built, Task):
        return _with_own_role(kept, built)
    if built.dbt:
        return kept
    pairs = zip(filter(_remains, tasks_in(member)), built.children, strict=True)
    return _with_entry(kept, "tasks", Sequence([_pruned(*pair) for pair in pairs], member.span))


def _with_own_role(member: Mapping, task: Task) -> Mapping:
    """Mark each setup with `as_setup`, in place of its teardown's list of `setups`."""
    yes = Scalar("true", NOWHERE, plain=True)
    if isinstance(teardown := member.get("as_teardown"), Mapping):
        rest = teardown.without("setups")
        member = _with_entry(member, "as_teardown", rest if rest.entries else yes)
    return _with_entry(member, "as_setup", yes) if task.role is Role.SETUP else member


def _paths(group: Group, prefix: str) -> Iterator[tuple[str, str]]:
    """Yield the id of each task and group, with the dotted path by which a dependency names it."""
    for child in group.children:
        yield child.id, prefix + child.name
        if isinstance(child, Group):
            yield from _paths(child, f"{prefix}{child.name}.")
