"""A picture in Graphviz's language."""

from collections.abc import Iterator

from dagsmith.diagnostics.text import printable
from dagsmith.preview.graph.picture import Arrow, Box, Kind, Picture, Relation

_LOOKS = (
    'graph [rankdir=LR, compound=true, labelloc=t, fontname=Helvetica, style=rounded, color="#94a3b8"]',
    'node [shape=box, style="rounded,filled", fillcolor="#f1f5f9", fontname=Helvetica, fontsize=11]',
    "edge [fontname=Helvetica, fontsize=10]",
)
_SHAPES = {Kind.ABSENT: ', style="rounded,dashed"', Kind.ASSET: ", shape=cylinder, style=filled"}
_LINES = {Relation.SENSOR: "dashed", Relation.INLET: "dotted", Relation.TRIGGER: "bold"}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def as_dot(picture: Picture) -> str:
    lines = [
        *_LOOKS,
        f"label={_label(picture.title, picture.caption)}",
        *(line for box in picture.boxes for line in _box(box, picture)),
        *(_arrow(arrow, picture) for arrow in picture.arrows),
    ]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _box(box: Box, picture: Picture) -> Iterator[str]:
    key = picture.keys[box]
    if box.children:
        yield f"subgraph cluster_{key} {{"
        yield f"  label={_label(box.name)}"
        yield from (f"  {line}" for child in box.children for line in _box(child, picture))
        yield "}"
    else:
        yield f"{key} [label={_label(box.name, box.caption, ', '.join(box.marks))}{_SHAPES.get(box.kind, '')}]"


def _arrow(arrow: Arrow, picture: Picture) -> str:
    """An edge cannot end at a cluster, so it goes to a task inside and is cut off at the border."""
    keys = picture.keys
    settings = {
        "label": arrow.label and _label(arrow.label),
        "style": _LINES.get(arrow.relation),
        "ltail": arrow.source.children and f"cluster_{keys[arrow.source]}",
        "lhead": arrow.target.children and f"cluster_{keys[arrow.target]}",
    }
    listed = ", ".join(f"{name}={value}" for name, value in settings.items() if value)
    source, target = _end(arrow.source, picture, last=True), _end(arrow.target, picture, last=False)
    return f"{keys[source]} -> {keys[target]}" + (f" [{listed}]" if listed else "")


def _end(box: Box, picture: Picture, *, last: bool) -> Box:
    if not box.children:
        return box
    inside = set(box.walk())
    inner = (arrow for arrow in picture.arrows if arrow.source in inside and arrow.target in inside)
    passed = {arrow.source if last else arrow.target for arrow in inner}
    return _end(next((each for each in box.children if each not in passed), box.children[0]), picture, last=last)


def _label(*lines: str) -> str:
    escaped = (printable(" ".join(line.split())).translate(_ESCAPES) for line in lines if line)
    return '"' + "\\n".join(escaped) + '"'
