"""Turns the tasks of other people's DAG files into specs, without running the files.

`python tests/environments/example_corpus.py MAJOR FOLDER...` prints the errors and the counts.
"""

import ast
import json
import math
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import dagsmith
from dagsmith.registry.catalog import shipped_catalog

COMPUTED = {"$import": "example.computed"}
PLACEMENT = ("dag", "task_group", "default_args")  # a spec says these by where the task stands


@dataclass(frozen=True)
class Example:
    file: Path
    line: int
    path: str
    spec: dict


def examples_in(file, major):
    """A spec for each call of a catalogued operator."""
    tree = ast.parse(file.read_bytes())
    source, catalog = Source(tree), shipped_catalog(major)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        path = source.imports.get(getattr(call.func, "id", None))
        signature = catalog.find(path or "")
        if signature and signature.kind in ("operator", "sensor"):
            yield Example(file, call.lineno, path, source.spec_of(call, path, signature))


class Source:
    def __init__(self, tree):
        nodes = list(ast.walk(tree))
        self.imports = {
            alias.asname or alias.name: f"{node.module}.{alias.name}"
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        stores = Counter(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        stores.update(node.arg for node in nodes if isinstance(node, ast.arg))
        self.constants = {
            node.targets[0].id: node.value
            for node in tree.body
            if isinstance(node, ast.Assign) and stores[getattr(node.targets[0], "id", None)] == 1
        }
        keywords = [node for node in nodes if isinstance(node, ast.keyword)]
        self.has_default_args = any(each.arg == "default_args" for each in keywords)
        ids = [self.value(each.value) for each in keywords if each.arg == "task_id"]
        ids += [node.name for node in nodes if isinstance(node, ast.FunctionDef) and node.decorator_list]
        self.task_ids = {each for each in ids if isinstance(each, str)}
        self.has_macros = any(each.arg == "user_defined_macros" for each in keywords)
        self.is_native = any(
            each.arg == "render_template_as_native_obj" and self.value(each.value) is True for each in keywords
        )

    def spec_of(self, call, path, signature):
        task = {each.arg: self.value(each.value) for each in call.keywords if each.arg}
        if self.has_default_args or len(task) < len(call.keywords):  # they may come from elsewhere
            task = {name: COMPUTED for name, each in signature.arguments.items() if each.required} | task
        task = {name: value for name, value in task.items() if name not in PLACEMENT}
        if not isinstance(task.get("task_id"), str):
            task["task_id"] = "computed"
        if signature.kind == "sensor":
            task.setdefault("timeout", 600)
        text = json.dumps(task)
        pulled = [id for id in sorted(self.task_ids - {task["task_id"]}) if "xcom_pull" in text and id in text]
        sides = [task.get(f"follow_task_ids_if_{side}") for side in ("true", "false")]
        sides += [task.get("options")] if signature.name == "HITLBranchOperator" else []
        followed = [id for side in sides if not isinstance(side, dict) for id in _texts(side)]
        stand_ins = [{"task_id": id, "operator": "EmptyOperator"} for id in dict.fromkeys(pulled + followed)]
        task |= {"depends_on": pulled} if pulled else {}
        dag = {"start_date": "2026-01-01"} | ({"render_template_as_native_obj": True} if self.is_native else {})
        spec = {"dag": dag, "tasks": [task | {"operator": path}, *stand_ins]}
        return spec | ({"user_defined_macros": COMPUTED} if self.has_macros else {})

    def value(self, node):
        """Literals, through the module's constants, and durations. All else is an import."""
        match node:
            case ast.Constant(value=str() | int() | None as value):
                return value
            case ast.Constant(value=float(value)) if math.isfinite(value):
                return value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=number)):
                return -number
            case ast.Name(id=name) if name in self.constants:
                return self.value(self.constants[name])
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return [self.value(item) for item in items]
            case ast.Dict(keys=keys) if all(isinstance(self.value(key), str) for key in keys):
                return {self.value(key): self.value(item) for key, item in zip(keys, node.values, strict=True)}
            case ast.Call(args=[], keywords=units) if ast.unparse(node.func).endswith("timedelta"):
                amounts = {unit.arg: self.value(unit.value) for unit in units}
                if COMPUTED not in amounts.values():
                    return f"{timedelta(**amounts).total_seconds():.0f}s"
        return COMPUTED


def errors_of(examples, major, folder):
    """Each example's errors. Its spec stands alone in a folder, with copies of the files that it names."""
    specs = {}
    for number, example in enumerate(examples):
        path = folder / str(number) / "spec.yaml"
        path.parent.mkdir()
        spec = example.spec | {"dag": example.spec["dag"] | {"dag_id": f"example_{number}"}}
        path.write_text(json.dumps(spec, indent=1, ensure_ascii=False), encoding="utf-8")
        for text in _texts(example.spec["tasks"][0]):
            _copy_if_file(text, example.file.parent, path.parent)
        specs[path] = example
    compilation = dagsmith.compile_paths(specs, dagsmith.Options(airflow=major, output_dir=folder / "dags"))
    assert len(compilation.specs) == len(specs)
    found = [(specs[spec.path], each) for spec in compilation.specs for each in spec.report.diagnostics]
    # A warning about the syntax of working SQL is as false as an error.
    return [(example, each) for example, each in found if each.is_error or each.rule.name == "sql-syntax"]


def _texts(value):
    if isinstance(value, str):
        yield from (value, *re.findall(r"include '(.+?)'", value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _copy_if_file(value, origin, destination):
    is_relative = len(value) < 200 and not value.startswith(("/", ".."))
    if is_relative and (origin / value).is_file():
        (destination / value).parent.mkdir(parents=True, exist_ok=True)
        (destination / value).write_bytes((origin / value).read_bytes())


def main(major, *folders):
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    examples = [example for file in files for example in examples_in(file, int(major))]
    with tempfile.TemporaryDirectory() as folder:
        errors = errors_of(examples, int(major), Path(folder))
    for example, error in errors:
        print(f"{example.file.name}:{example.line}: {error.rule.name}: {error.message}")
    values = [
        value
        for each in examples
        for name, value in each.spec["tasks"][0].items()
        if name not in ("task_id", "operator", "depends_on")
    ]
    print(
        f"{len({each.file for each in examples})} files, {len(examples)} tasks, "
        f"{len({each.path for each in examples})} classes, {len(values)} arguments "
        f"({sum(value != COMPUTED for value in values)} written out), {len(errors)} errors"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
