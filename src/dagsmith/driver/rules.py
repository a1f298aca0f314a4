"""Every rule, wherever it is declared."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from dagsmith.diagnostics import Rule
from dagsmith.diagnostics.rule import DECLARED

# What lies above the driver is slow to import, so the rules that it reports are declared in `checks`.
_STAGES = ("diagnostics", "source", "registry", "expand", "schemas", "build", "checks", "emit", "driver")


@cache
def all_rules() -> Mapping[str, Rule]:
    for stage in _STAGES:
        package = importlib.import_module(f"dagsmith.{stage}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    return dict(sorted(DECLARED.items()))
