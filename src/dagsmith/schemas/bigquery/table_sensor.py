from typing import Annotated

from dagsmith.model.values import Value
from dagsmith.schemas.model import Setting
from dagsmith.schemas.readers.scalars import TextReader
from dagsmith.schemas.task import Sensor

_ID = TextReader(blank=False, stays_text=True)


class BigQueryTableExistenceSensor(Sensor):
    """Waits until a table exists."""

    project_id: Annotated[Value, Setting(_ID, "The table's project, here or under `gcp`.")]
    dataset_id: Annotated[Value, Setting(_ID, "The table's dataset.")]
    table_id: Annotated[Value, Setting(_ID, "The table's name.")]
