"""Finds the built-in operators, and picks the form that reads a task."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from dagsmith.registry.classes import KnownClass, Registry
from dagsmith.registry.targets import AIRFLOW_3
from dagsmith.schemas import operators
from dagsmith.schemas.form import Form, class_form
from dagsmith.schemas.model import Model, settings_of
from dagsmith.schemas.sections import DagSection, GcpSection
from dagsmith.schemas.task import Sensor, Task
from dagsmith.schemas.taskflow import TaskFlow, TaskFlowSensor


def is_builtin(model: type[Task]) -> bool:
    return model.__name__ in builtin_models()


def is_field_of_a_builtin(name: str) -> bool:
    return name in field_spellings() or any(name in settings_of(model) for model in builtin_models().values())


@cache
def field_spellings() -> Mapping[str, str]:
    """Every alias of a field, with the field's name."""
    models: tuple[type[Model], ...] = (DagSection, GcpSection, *builtin_models().values())
    aliases = {alias: name for model in models for name, each in settings_of(model).items() for alias in each.aliases}
    return {**AIRFLOW_3.renamed, **aliases}


@cache
def builtin_models() -> Mapping[str, type[Task]]:
    """By the name of the Airflow class. A base that several share has a name that starts with `_`."""
    return {
        name: model
        for module in pkgutil.walk_packages(operators.__path__, f"{operators.__name__}.")
        for name, model in vars(importlib.import_module(module.name)).items()
        if isinstance(model, type) and model.__module__ == module.name
        if issubclass(model, Task) and not name.startswith("_")
    }


def task_form(known: KnownClass, registry: Registry, *, decorated: bool = False) -> Form[Task]:
    model = _plain_model(known, decorated=decorated)
    if known.signature is None:
        return class_form(known.name, model, registry.base_of(known), registry.target, open=True)
    if known.module.startswith("airflow.") and not decorated:
        model = builtin_models().get(known.name, model)
    return class_form(known.name, model, known.signature, registry.target)


def _plain_model(known: KnownClass, *, decorated: bool) -> type[Task]:
    if known.kind == "sensor":
        return TaskFlowSensor if decorated else Sensor
    return TaskFlow if decorated else Task
