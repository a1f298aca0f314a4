from typing import Annotated

from dagsmith.model.values import Value
from dagsmith.schemas.model import Setting
from dagsmith.schemas.readers.containers import DATA_LIST, DATA_MAP, NAMES
from dagsmith.schemas.readers.scalars import BOOLEAN, CALLABLE
from dagsmith.schemas.task import Task


class PythonOperator(Task):
    """Calls a function. What it returns becomes the task's XCom."""

    example = "{python_callable: json.dumps}"
    withheld = ("provide_context",)

    python_callable: Annotated[Value, Setting(CALLABLE, "The function, as `package.module.function`.")]
    op_args: Annotated[Value | None, Setting(DATA_LIST, "Its positional arguments.")] = None
    op_kwargs: Annotated[Value | None, Setting(DATA_MAP, "Its keyword arguments.")] = None
    templates_dict: Annotated[
        Value | None, Setting(DATA_MAP, "Rendered, and passed to a function that takes `templates_dict`.")
    ] = None
    templates_exts: Annotated[
        Value | None, Setting(NAMES, "A value with one of these endings names a file.", default=".sql")
    ] = None
    show_return_value_in_logs: Annotated[Value | None, Setting(BOOLEAN, "Log what it returns.")] = None


class BranchPythonOperator(PythonOperator):
    """Calls a function that returns the ids of the next tasks to run (`group.task` inside a group).

    The others are skipped, so a task that joins the branches needs
    `trigger_rule: none_failed_min_one_success`.
    """
