"""Specs after all expansion, as YAML that compiles to the same DAGs."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from dagsmith.diagnostics import Report, SourceFile, Span
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.diagnostics.text import printable, shown_path
from dagsmith.driver.compile import Compilation
from dagsmith.expand.variables import escape
from dagsmith.model import jinja
from dagsmith.model.dag import Dag, Group
from dagsmith.source.dump import dump
from dagsmith.source.files import absolute
from dagsmith.source.nodes import Entry, Mapping, Node, Scalar, Sequence
from dagsmith.source.parse import parse


def resolved_text(compilation: Compilation, *, origins: bool = False) -> str:
    """A document for each DAG of the specs that have no error."""
    documents = []
    for spec in (spec for spec in compilation.specs if spec.sound):
        for expanded, dag in zip(spec.expanded, spec.dags, strict=True):
            flat = _Files(dag, spec.workspace.project.root).relocated(_without_left_out(expanded, dag))
            text = dump(flat, escape)
            heading = f"# Resolved from {printable(shown_path(spec.path))}\n"
            documents.append(heading + (_with_origins(text, flat) if origins else text))
    return "---\n".join(documents)


def _without_left_out(spec: Mapping, dag: Dag) -> Mapping:
    """Where `when` left something out, the lines that join what remains replace the written ones."""
    if not any("when" in member.entries for member in _members(spec)):
        return spec
    paths = dict(_paths(dag.root, ""))
    lines: list[Node] = []
    for link in (link for chains in dag.graph.chains.values() for chain in chains for link in chain):
        left, right = (
            paths[ids[0]] if len(ids) == 1 else f"[{', '.join(map(paths.__getitem__, ids))}]"
            for ids in (link.left, link.right)
        )
        arrow, quote = "<<" if link.backwards else ">>", "'" if '"' in link.label else '"'
        label = f" {quote}{link.label}{quote} {arrow}" if link.label else ""
        lines.append(Scalar(f"{left} {arrow}{label} {right}", link.span, plain=True))
    pruned = _pruned(spec) or spec
    return Mapping(pruned.entries | _entry("dependencies", Sequence(lines, spec.span)), spec.span)


def _members(group: Mapping) -> Iterator[Mapping]:
    tasks = group.get("tasks")
    for member in tasks.items if isinstance(tasks, Sequence) else ():
        if isinstance(member, Mapping):
            yield member
            yield from _members(member)


def _pruned(member: Node) -> Mapping | None:
    if not isinstance(member, Mapping) or "when" in member.entries:
        return None
    kept, tasks = member.without("dependencies", "depends_on"), member.get("tasks")
    if not isinstance(tasks, Sequence):
        return kept
    children: list[Node] = list(filter(None, map(_pruned, tasks.items)))
    return (
        Mapping(kept.entries | _entry("tasks", Sequence(children, tasks.span)), kept.span)
        if children
        else None
    )


def _paths(group: Group, prefix: str) -> Iterator[tuple[str, str]]:
    for child in group.children:
        yield child.id, prefix + child.name
        if isinstance(child, Group):
            yield from _paths(child, f"{prefix}{child.name}.")


def _entry(key: str, value: Node) -> dict[str, Entry]:
    return {key: Entry(Scalar(key, NOWHERE, plain=True), value)}


@dataclass(frozen=True)
class _Files:
    """A file that was found beside a template or a defaults file must now be found from the spec."""

    dag: Dag
    project: Path | None

    def relocated(self, spec: Mapping) -> Mapping:
        folders: dict[Path, None] = {}
        moved = self._node(spec, folders)
        section = moved.get("dag") if isinstance(moved, Mapping) else None
        assert isinstance(moved, Mapping) and isinstance(section, Mapping)
        if not folders:
            return moved
        written = section.get("template_searchpath")
        entries = written.items if isinstance(written, Sequence) else [written] if written else []
        added = [Scalar(_relative(folder, self.dag.spec.parent), NOWHERE) for folder in folders]
        section = Mapping(
            section.entries | _entry("template_searchpath", Sequence([*entries, *added], NOWHERE)), NOWHERE
        )
        return Mapping(moved.entries | _entry("dag", section), moved.span)

    def _node(self, node: Node, folders: dict[Path, None]) -> Node:
        if isinstance(node, Sequence):
            return Sequence([self._node(item, folders) for item in node.items], node.span)
        if isinstance(node, Mapping):
            return Mapping(
                {name: Entry(key, self._node(value, folders)) for name, (key, value) in node.entries.items()},
                node.span,
            )
        if (
            not isinstance(node, Scalar)
            or not self.dag.sources
            or not node.span.end
            or node.span.folder == self.dag.spec.parent
        ):
            return node
        path = absolute(node.span.folder / node.text.strip())
        file = next((each for each in self.dag.sources.values() if each.path == path), None)
        if jinja.includes(file.text if file else node.text):
            folders[node.span.folder] = None
        return replace(node, text=_relative(path, self.project or self.dag.spec.parent)) if file else node


def _relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start)).as_posix()


def _with_origins(text: str, spec: Mapping) -> str:
    """A comment beside each value, which leaves the text a valid spec."""
    printed = SourceFile(Path(), text)
    origins = {
        copy.span.line: _origin(node.span)
        for node, copy in _leaves(spec, parse(printed, Report()))
        if node.span.end
    }
    lines = text.split("\n")
    width = min(60, max(len(lines[number - 1]) for number in origins))
    return "\n".join(
        f"{line:<{width}}  # {printable(origins[number])}" if number in origins else line
        for number, line in enumerate(lines, 1)
    )


def _leaves(node: Node, copy: Node) -> Iterator[tuple[Node, Node]]:
    if isinstance(node, Sequence) and isinstance(copy, Sequence) and node.items:
        pairs = list(zip(node.items, copy.items, strict=True))
    elif isinstance(node, Mapping) and isinstance(copy, Mapping) and node.entries:
        pairs = [
            (one.value, other.value)
            for one, other in zip(node.entries.values(), copy.entries.values(), strict=True)
        ]
    else:
        yield node, copy
        return
    for pair in pairs:
        yield from _leaves(*pair)


def _origin(span: Span) -> str:
    place = shown_path(span.file.path)
    origin = f"{place}:{span.line}" if span.file.path.is_absolute() else place
    for note in span.via:
        name = note.label.split("`")[1]
        origin += (
            f", {name} from {_origin(note.span._replace(via=tuple(each for each in note.span.via if each.source)))}"
            if note.source
            else f", {name} used at {shown_path(note.span.file.path)}:{note.span.line}"
        )
    return origin
