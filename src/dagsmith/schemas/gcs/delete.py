from typing import Annotated

from dagsmith.model.values import Value
from dagsmith.schemas.gcs.guard import guarded, late_guard
from dagsmith.schemas.model import Setting
from dagsmith.schemas.readers.containers import ListOf
from dagsmith.schemas.readers.scalars import NAME, TEXT
from dagsmith.schemas.task import Arguments, Lowering, Task


class GCSDeleteObjectsOperator(Task):
    """Deletes objects, by prefix or by name.

    If a templated prefix comes out empty, or as no more than the text before its first template, the task
    fails and deletes nothing.
    """

    bucket_name: Annotated[Value, Setting(NAME, "The bucket.")]
    prefix: Annotated[
        Value | None, Setting(ListOf(TEXT, or_single=True), "Delete every object whose name starts so.")
    ] = None
    objects: Annotated[Value | None, Setting(ListOf(NAME, empty=False), "Or exactly these.")] = None

    def lower(self, task: Lowering) -> Arguments:
        task.exactly_one(prefix=self.prefix, objects=self.objects)
        return (
            self.written()
            | ({"prefix": guarded(self.prefix, task)} if self.prefix else {})
            | late_guard(task, self.prefix, self.objects)
        )
