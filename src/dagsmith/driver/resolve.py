"""Specs after all expansion, as YAML that compiles to the same DAGs."""

from collections.abc import Iterator

from dagsmith.diagnostics.text import printable, shown_path
from dagsmith.driver.compile import Compilation
from dagsmith.driver.origins import with_origins
from dagsmith.driver.relocation import relocated
from dagsmith.expand.variables import escape
from dagsmith.model.dag import Dag, Group
from dagsmith.source.dump import dump
from dagsmith.source.nodes import Mapping, Node, Scalar, Sequence, entry, items_of


def resolved_text(compilation: Compilation, *, origins: bool = False) -> str:
    """A document for each DAG of the specs that have no error."""
    documents = []
    for spec in (spec for spec in compilation.specs if spec.sound):
        for expanded, dag in zip(spec.expanded, spec.dags, strict=True):
            flat = relocated(_without_left_out(expanded, dag), dag, spec.workspace.project.root)
            text = dump(flat, escape)
            heading = f"# Resolved from {printable(shown_path(spec.path))}\n"
            documents.append(heading + (with_origins(text, flat) if origins else text))
    return "---\n".join(documents)


def _without_left_out(spec: Mapping, dag: Dag) -> Mapping:
    """Where `when` left something out, the lines that join what remains replace the written ones."""
    if not any("when" in member.entries for member in _members(spec)):
        return spec
    pruned, lines = _pruned(spec) or spec, list(_lines(dag))
    return Mapping(
        pruned.entries | (entry("dependencies", Sequence(lines, spec.span)) if lines else {}), spec.span
    )


def _lines(dag: Dag) -> Iterator[Node]:
    paths = dict(_paths(dag.root, ""))

    def operand(ids: tuple[str, ...]) -> str:
        names = ", ".join(paths[each] for each in ids)
        return names if len(ids) == 1 else f"[{names}]"

    for link in (link for chains in dag.graph.chains.values() for chain in chains for link in chain):
        arrow, quote = "<<" if link.backwards else ">>", "'" if '"' in link.label else '"'
        label = f" {quote}{link.label}{quote} {arrow}" if link.label else ""
        yield Scalar(f"{operand(link.left)} {arrow}{label} {operand(link.right)}", link.span, plain=True)


def _members(group: Mapping) -> Iterator[Mapping]:
    for member in items_of(group.get("tasks")):
        if isinstance(member, Mapping):
            yield member
            yield from _members(member)


def _pruned(member: Node) -> Mapping | None:
    if not isinstance(member, Mapping) or "when" in member.entries:
        return None
    kept, tasks = member.without("dependencies", "depends_on"), member.get("tasks")
    if not isinstance(tasks, Sequence):
        return kept
    children: list[Node] = [each for item in tasks.items if (each := _pruned(item))]
    return (
        Mapping(kept.entries | entry("tasks", Sequence(children, tasks.span)), kept.span)
        if children
        else None
    )


def _paths(group: Group, prefix: str) -> Iterator[tuple[str, str]]:
    for child in group.children:
        yield child.id, prefix + child.name
        if isinstance(child, Group):
            yield from _paths(child, f"{prefix}{child.name}.")
