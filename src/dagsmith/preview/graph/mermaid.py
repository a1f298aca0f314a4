"""A picture as a Mermaid flowchart."""

import re
from collections.abc import Iterator

from dagsmith.diagnostics.text import printable
from dagsmith.preview.graph.picture import Box, Kind, Picture, Relation

_SHAPES = {Kind.TASK: "({})", Kind.DAG: "[{}]", Kind.ABSENT: "[{}]:::absent", Kind.ASSET: "[({})]"}
_LINES = {Relation.SENSOR: "-.->", Relation.INLET: "-.->", Relation.TRIGGER: "==>"}
# All that Mermaid might read as syntax, HTML, Markdown, an icon, a formula or a directive.
_SPECIAL = re.compile(r"[^\w ,./()@·=-]|(?<![^\W_])_|_(?![^\W_])|^[-=]|(?<=^\d)[.)]|(?<=\d)[.)](?= )")


def as_mermaid(picture: Picture) -> str:
    lines = [line for box in picture.boxes for line in _box(box, picture)]
    for arrow in picture.arrows:
        line = _LINES.get(arrow.relation, "-->") + (f"|{_label(arrow.label)}|" if arrow.label.strip() else "")
        lines.append(f"{picture.keys[arrow.source]} {line} {picture.keys[arrow.target]}")
    if any(box.kind is Kind.ABSENT for box in picture.boxes):
        lines.append("classDef absent fill:none,stroke-dasharray:4 4")
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


def _box(box: Box, picture: Picture) -> Iterator[str]:
    key = picture.keys[box]
    if box.children:
        yield f"subgraph {key} [{_label(box.name)}]"
        yield "  direction LR"
        yield from (f"  {line}" for child in box.children for line in _box(child, picture))
        yield "end"
    else:
        yield key + _SHAPES[box.kind].format(_label(box.name, box.caption, ", ".join(box.marks)))


def _label(*lines: str) -> str:
    return '"' + "<br>".join(_escaped(line) for line in lines if line) + '"'


def _escaped(text: str) -> str:
    escaped = _SPECIAL.sub(lambda found: f"#{ord(found[0])};", printable(" ".join(text.split())))
    return escaped.replace("direction ", "direction#32;")  # a keyword even between quotes
