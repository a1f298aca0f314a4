from typing import Annotated

from dagsmith.model.values import Items, Value, is_given
from dagsmith.schemas.model import Setting
from dagsmith.schemas.operators.gcs.guard import guarded, is_late, late_guard
from dagsmith.schemas.readers.containers import ListOf
from dagsmith.schemas.readers.scalars import NAME, TEXT
from dagsmith.schemas.task import Arguments, Lowering, Task


class GCSDeleteObjectsOperator(Task):
    """Deletes objects, by prefix or by name.

    If a templated prefix comes out empty, or as no more than the text before its first template, the task
    fails and deletes nothing.
    """

    example = "{bucket_name: acme, prefix: staging/}"

    bucket_name: Annotated[Value, Setting(NAME, "The bucket.")]
    prefix: Annotated[
        Value | None, Setting(ListOf(TEXT, or_single=True), "Delete every object whose name starts so.")
    ] = None
    objects: Annotated[Value | None, Setting(ListOf(NAME, empty=False), "Or exactly these.")] = None

    def lower(self, task: Lowering) -> Arguments:
        task.exactly_one(prefix=self.prefix, objects=self.objects)
        arguments = self.written() | ({"prefix": guarded(self.prefix, task)} if self.prefix else {})
        # With neither a list of objects nor a prefix, the operator deletes everything.
        may_be_none = is_given(self.objects) and not isinstance(self.objects, Items)
        if task.more_at_run_time or is_late(self.prefix) or may_be_none:
            arguments |= late_guard(task)
        return arguments
