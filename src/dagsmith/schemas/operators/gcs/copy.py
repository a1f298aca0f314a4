from typing import Annotated

from dagsmith.model.jinja import blank_tags
from dagsmith.model.values import Literal, Text, Value, is_given, items_of, text_of
from dagsmith.schemas.model import Setting
from dagsmith.schemas.operators.gcs.guard import guarded, is_late, late_guard
from dagsmith.schemas.readers.containers import ListOf
from dagsmith.schemas.readers.scalars import BOOLEAN, NAME, TEXT
from dagsmith.schemas.task import Arguments, Lowering, Task
from dagsmith.source.shapes import MISSING_FIELD


class GCSToGCSOperator(Task):
    """Copies or moves objects.

    A source is a prefix: `a.csv` also takes `a.csv.bak`, unless `exact_match` is set. No match is a success,
    unless `source_object_required` is set. A move's source is guarded as a delete's prefix is.
    """

    example = "{source_bucket: acme, source_object: orders/, destination_bucket: archive}"

    source_bucket: Annotated[Value, Setting(NAME, "The bucket to copy from.")]
    source_object: Annotated[Value | None, Setting(TEXT, "The prefix to copy; it may hold one `*`.")] = None
    source_objects: Annotated[Value | None, Setting(ListOf(TEXT, empty=False), "Or several.")] = None
    destination_bucket: Annotated[Value | None, Setting(NAME, "The source's if unset.")] = None
    destination_object: Annotated[
        Value | None, Setting(TEXT, "Replaces the source's prefix. Set this, the bucket or both.")
    ] = None
    move_object: Annotated[Value | None, Setting(BOOLEAN, "Delete each source once it is copied.")] = None

    def lower(self, task: Lowering) -> Arguments:
        task.exactly_one(source_object=self.source_object, source_objects=self.source_objects)
        self._check_destination(task)
        arguments = self.written()
        may_move = is_given(self.move_object) and self.move_object != Literal(False)
        if task.more_at_run_time or (may_move and is_late(self.source_object, self.source_objects)):
            arguments |= late_guard(task)
        for name in ("source_object", "source_objects"):
            for source in items_of(arguments.get(name)):
                if isinstance(source, Text) and blank_tags(source.text).count("*") > 1:
                    task.reading.refuse(source, "a source may hold only one `*`", "use `match_glob` for more")
            if name in arguments and (may_move or task.more_at_run_time):
                arguments[name] = guarded(arguments[name], task)
        if text_of(arguments.get("source_object")) == "":
            task.reading.refuse(arguments["source_object"], "this may not be empty", 'for all, write `"*"`')
        return arguments

    def _check_destination(self, task: Lowering) -> None:
        same_bucket = not is_given(self.destination_bucket) or self.destination_bucket == self.source_bucket
        same_name = not is_given(self.destination_object) or self.destination_object == self.source_object
        if same_bucket and same_name and isinstance(self.source_bucket, Text) and not task.more_at_run_time:
            advice = "set `destination_bucket` or `destination_object` to another place"
            task.reading.report.add(MISSING_FIELD, task.span, "this would copy each object onto itself", advice)
