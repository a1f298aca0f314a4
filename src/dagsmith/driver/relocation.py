"""A file that was found beside a template or a defaults file must, once resolved, be found from the spec."""

from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.diagnostics.span import NOWHERE
from dagsmith.model import jinja
from dagsmith.model.dag import Dag
from dagsmith.source.files import absolute, relative
from dagsmith.source.nodes import Entry, Mapping, Node, Scalar, Sequence, entry, items_of


def relocated(spec: Mapping, dag: Dag, project: Path | None, home: Path) -> Mapping:
    """`home` is the folder that the resolved spec will be in."""
    if not dag.sources:
        return spec
    mover = _Mover(dag, project if project and home.is_relative_to(project) else home, home)
    moved = mover.mapping(spec)
    section = moved.get("dag")
    if not mover.folders or not isinstance(section, Mapping):
        return moved
    added = (Scalar(relative(folder, home), NOWHERE) for folder in mover.folders)
    search_path = Sequence([*items_of(section.get("template_searchpath")), *added], NOWHERE)
    section = Mapping(section.entries | entry("template_searchpath", search_path), section.span)
    return Mapping(moved.entries | entry("dag", section), moved.span)


class _Mover(Struct):
    dag: Dag
    root: Path
    home: Path
    folders: dict[Path, None] = field(default_factory=dict)  # where included files are looked for

    def mapping(self, node: Mapping) -> Mapping:
        entries = {name: Entry(key, self._node(value)) for name, (key, value) in node.entries.items()}
        return Mapping(entries, node.span)

    def _node(self, node: Node) -> Node:
        if isinstance(node, Sequence):
            return Sequence([self._node(item) for item in node.items], node.span)
        if isinstance(node, Scalar) and node.span.is_written and node.span.folder != self.home:
            return self._scalar(node)
        return self.mapping(node) if isinstance(node, Mapping) else node

    def _scalar(self, node: Scalar) -> Scalar:
        path = absolute(node.span.folder / node.text.strip())
        file = next((each for each in self.dag.sources.values() if each.path == path), None)
        if node.span.folder.is_absolute() and jinja.includes(file.text if file else node.text):
            self.folders[node.span.folder] = None
        return replace(node, text=relative(path, self.root)) if file else node
