"""Run by an Airflow environment's interpreter: imports its classes and writes what `inspect` sees.

Shares no code with the harvester, so that the two can't be wrong in the same way.
"""

import gc
import importlib
import inspect
import json
import pkgutil
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any


def refuse_network(event: str, _arguments: object) -> None:
    if event in {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}:
        raise OSError("importing and building operators must not use the network")


sys.addaudithook(refuse_network)
warnings.simplefilter("ignore")
gc.disable()  # thousands of modules load, and nothing is worth collecting

import airflow  # noqa: E402
from airflow.providers.common.compat import sdk  # noqa: E402

FOLDERS = {"operators", "sensors", "transfers", "notifications"}
NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
NAME_COMPLAINT = re.compile(
    r"missing .*arguments?\b|multiple values for|unexpected keyword|Invalid arguments were passed"
)
CORE = ("DAG", "TaskGroup", "Param", "BaseOperator", "BaseSensorOperator")


def module_names() -> Iterator[str]:
    root = Path(airflow.__file__).parent
    for file in sorted(root.rglob("*.py")):
        parts = file.relative_to(root).with_suffix("").parts
        if parts[0] in {"providers", "operators", "sensors"} and FOLDERS.intersection(parts):
            yield ".".join(("airflow", *parts)).removesuffix(".__init__")


def initializers(cls: type) -> Iterator[dict[str, bool]]:
    """For each `__init__` that `**kwargs` can reach, its parameters and whether each is required."""
    for ancestor in cls.__mro__[:-1]:
        if "__init__" in vars(ancestor):
            parameters = list(inspect.signature(vars(ancestor)["__init__"]).parameters.values())[1:]
            yield {each.name: each.default is each.empty for each in parameters if each.kind in NAMED}
            if ancestor is sdk.BaseOperator or all(each.kind != each.VAR_KEYWORD for each in parameters):
                return


def names(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else sorted(value)


def describe(cls: type) -> dict[str, Any]:
    return {
        "initializers": list(initializers(cls)),
        "template_fields": names(getattr(cls, "template_fields", ())),
        "template_ext": names(getattr(cls, "template_ext", ())),
        "ancestors": [each.__name__ for each in cls.__mro__[1:]],
        "is_sensor": issubclass(cls, sdk.BaseSensorOperator),
        "is_abstract": inspect.isabstract(cls),
    }


def build(cls: type, names: list[str]) -> Any:
    """An instance whose arguments are each a text that names them, or else the error."""
    try:
        return cls(**{name: f"given_{name}_end" for name in names})
    except Exception as error:
        return error


def objects_to_names(outcome: Any) -> bool:
    """Many classes refuse our made-up values, but only complaints about the names are of interest."""
    return isinstance(outcome, Exception) and NAME_COMPLAINT.search(str(outcome)) is not None


def is_rendered(instance: Any, name: str) -> bool:
    fields = names(getattr(instance, "template_fields", ()))
    return any(f"given_{name}_end" in repr(vars(instance).get(field)) for field in fields)


def try_claims(path: str, cls: type, claims: dict[str, list[str]], report: dict[str, Any]) -> None:
    required = claims["required"]
    outcome = build(cls, required)
    report["built"] += isinstance(outcome, cls)
    if objects_to_names(outcome):
        report["wrongly_called"].append(f"{path}: {outcome}")
    for name in {name for each in initializers(cls) for name in each}.difference(claims["listed"]):
        if isinstance(build(cls, [*required, name]), cls):
            report["wrongly_left_out"].append(f"{path}: {name}")
    for name in claims["untemplated"]:
        outcome = build(cls, [*required, name])
        if isinstance(outcome, cls) and is_rendered(outcome, name):
            report["wrongly_untemplated"].append(f"{path}: {name}")


def public_classes(module: ModuleType) -> Iterator[type]:
    for name, cls in vars(module).items():
        is_own = inspect.isclass(cls) and cls.__module__ == module.__name__ and not name.startswith("_")
        if is_own and issubclass(cls, (sdk.BaseOperator, sdk.BaseNotifier, sdk.TaskGroup)):
            yield cls


def main(claims: dict[str, dict[str, list[str]]]) -> dict[str, Any]:
    report: dict[str, Any] = {"classes": {}, "unimportable": {}, "built": 0}
    report |= {"wrongly_called": [], "wrongly_left_out": [], "wrongly_untemplated": []}
    classes = [getattr(sdk, name) for name in CORE]
    # Providers re-export a few classes of the SDK, whose modules are not searched.
    classes += [pkgutil.resolve_name(path) for path in claims if path.startswith("airflow.sdk.")]
    for name in module_names():
        try:
            classes += public_classes(importlib.import_module(name))
        except Exception as error:
            report["unimportable"][name] = repr(error)
    for cls in dict.fromkeys(classes):
        path = f"{cls.__module__}.{cls.__name__}"
        report["classes"][path] = describe(cls)
        if path in claims:
            try_claims(path, cls, claims[path], report)
    return report


if __name__ == "__main__":
    request, answer = map(Path, sys.argv[1:])
    answer.write_text(json.dumps(main(json.loads(request.read_text()))))
