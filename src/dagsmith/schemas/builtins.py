"""Finds the built-in operators: each model in the packages below that is named after an Airflow class."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from dagsmith.registry.classes import KnownClass, Registry
from dagsmith.schemas import bigquery, gcs, standard
from dagsmith.schemas.form import Form, class_form
from dagsmith.schemas.task import Sensor, Task


@cache
def builtin_models() -> Mapping[str, type[Task]]:
    return {
        name: model
        for package in (standard, bigquery, gcs)
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
        for name, model in vars(importlib.import_module(module.name)).items()
        if name.endswith(("Operator", "Sensor")) and model.__module__ == module.name
    }


def task_form(known: KnownClass, registry: Registry) -> Form[Task]:
    model: type[Task] = Sensor if known.kind == "sensor" else Task
    if known.signature is None:
        return class_form(known.name, model, registry.base_of(known), registry.target, open=True)
    if known.module.startswith("airflow."):
        model = builtin_models().get(known.name, model)
    return class_form(known.name, model, known.signature, registry.target)
