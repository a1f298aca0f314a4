"""An `$output` in a field that Airflow looks at while it parses the DAG, where only text will do.

It becomes Jinja that pulls the XCom, and its edge is wired by us.
"""

from dagsmith.model.values import Output, Text, Value, map_items
from dagsmith.registry.signatures import Signature
from dagsmith.registry.targets import Target
from dagsmith.schemas import task as models
from dagsmith.schemas.form import Form, Given
from dagsmith.schemas.readers.base import Reading
from dagsmith.schemas.readers.containers import ListOf
from dagsmith.source.nodes import Mapping, Node, Sequence


def read_when_parsed(signature: Signature | None, target: Target) -> tuple[str, ...]:
    """A class's fields of that kind."""
    lineage = signature.lineage if signature else ()
    return tuple(name for owner, names in target.read_when_parsed.items() if owner in lineage for name in names)


def pulled_outputs(names: tuple[str, ...], given: Given, form: Form[models.Task], reading: Reading) -> Given:
    pulled: Given = {}
    for name in names:
        node, setting = given.get(name), form.settings.get(name)
        if node is None or isinstance(node, Value) or setting is None or not _has_output(node):
            continue
        value = setting.read(node, reading)
        if isinstance(value, Output) and isinstance(setting.reader, ListOf):
            message = f"on {reading.target}, `{name}` cannot be a task's output"
            value = reading.refuse(value, message, "map the task over that list with `expand`")
        pulled[name] = map_items(value, _as_jinja)
    return pulled


def _has_output(node: Node) -> bool:
    items = node.items if isinstance(node, Sequence) else [node]
    return any(isinstance(each, Mapping) and "$output" in each.entries for each in items)


def _as_jinja(value: Value) -> Value:
    if not isinstance(value, Output):
        return value
    key = "" if value.key is None else f", key={value.key!r}"
    return Text(f"{{{{ ti.xcom_pull(task_ids={value.task!r}{key}) }}}}", stays_text=True, span=value.span)
