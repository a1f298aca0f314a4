"""The guard on prefixes that select what is deleted."""

from msgspec.structs import replace

from dagsmith.diagnostics import rule
from dagsmith.model.helpers import narrower_than, prefix_guard
from dagsmith.model.jinja import fixed_start, has_jinja
from dagsmith.model.values import Call, Helper, Invalid, Items, Text, Value, is_known, items_of, map_items
from dagsmith.schemas.task import Arguments, Lowering

EMPTY_PREFIX = rule.error(
    "empty-prefix",
    """An empty prefix matches every object, so a delete or a move would empty the bucket. A prefix that is
    known only at run time is guarded there: the task fails if it comes out empty or as its fixed start.""",
    bad='tasks: [{task_id: clean, operator: GCSDeleteObjectsOperator, bucket_name: acme, prefix: ""}]',
    good="tasks: [{task_id: clean, operator: GCSDeleteObjectsOperator, bucket_name: acme, prefix: tmp/}]",
)


def guarded(prefixes: Value, task: Lowering) -> Value:
    def refuse(value: Value) -> Value:
        message = "an empty prefix selects every object in the bucket"
        task.reading.report.add(EMPTY_PREFIX, value.span, message, "name the folder, as in `staging/`")
        return Invalid(span=value.span)

    def guard(prefix: Value) -> Value:
        if not isinstance(prefix, Text):
            return prefix
        if has_jinja(prefix.text) and not prefix.verbatim:
            return replace(prefix, filters=(f"{narrower_than.__name__}({fixed_start(prefix.text)!r})",))
        return prefix if prefix.text.strip() else refuse(prefix)

    return refuse(prefixes) if isinstance(prefixes, Items) and not prefixes.items else map_items(prefixes, guard)


def is_late(*prefixes: Value | None) -> bool:
    """Whether one is neither text nor Jinja, so that `guarded` can do nothing about it."""
    return not all(each is None or is_known(each) for each in prefixes)


def late_guard(task: Lowering) -> Arguments:
    """Checks the prefix just before the task executes."""
    return {"pre_execute": Call(Helper(prefix_guard), items_of(task.others.get("pre_execute")))}
