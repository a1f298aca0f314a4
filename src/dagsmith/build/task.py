"""One task: its class, and its arguments from every layer."""

from collections.abc import Mapping as Map
from dataclasses import dataclass, replace

from dagsmith.build.defaults import Defaults
from dagsmith.build.templates import TemplatePass
from dagsmith.diagnostics import Note, Report, Span
from dagsmith.model.dag import Task
from dagsmith.model.values import Entries, Import, Invalid, Text, Value
from dagsmith.registry.classes import UNKNOWN_OPERATOR, KnownClass
from dagsmith.schemas import task as models
from dagsmith.schemas.builtins import task_form
from dagsmith.schemas.form import Form, Given, is_google
from dagsmith.schemas.readers.base import Reading
from dagsmith.schemas.readers.containers import DATA
from dagsmith.source.nodes import Entry, Mapping, Node
from dagsmith.source.shapes import CONFLICTING_FIELDS, as_mapping

OWN_KEYS = ("task_id", "operator", "kwargs")


@dataclass(frozen=True)
class Surroundings:
    """What a task inherits from its DAG and its groups."""

    reading: Reading
    templates: TemplatePass
    gcp: Map[str, Value]
    defaults: tuple[Defaults, ...]  # the DAG's, then each group's, nearest last


@dataclass(frozen=True)
class Identity:
    id: str
    name: str
    span: Span


def broken_task(identity: Identity, around: Surroundings) -> Task:
    for defaults in around.defaults:
        defaults.has_broken_task = True
    return Task(identity.id, identity.name, identity.span, None, None)


def build_task(written: Mapping, known: KnownClass, identity: Identity, around: Surroundings) -> Task:
    reading, signature = around.reading, known.signature
    if known.kind not in ("operator", "sensor") or (signature and signature.abstract):
        what = "a base class" if known.kind in ("operator", "sensor") else "not an operator"
        span, advice = (
            written.entries["operator"].value.span,
            "`dagsmith list --type operator` shows the operators",
        )
        reading.report.add(
            UNKNOWN_OPERATOR, span, f"`{known.name}` is {what}, so it cannot be a task", advice
        )
        return broken_task(identity, around)
    form = task_form(known, reading.registry)
    own = form.gather(written.without(*OWN_KEYS).entries, reading.report, OWN_KEYS)
    checked, unchecked = _kwargs(written.get("kwargs"), own, form, reading)
    inherited = _inherited(form, known, around)
    given: Given = {name: entry.value for name, entry in own.items()} | checked
    given |= {name: each for name, each in inherited.items() if name not in given}
    model, others = form.fill(given, identity.span, reading)
    _share_inherited(model.written() | others, own, form, around)
    keys = {name: entry.key.span for name, entry in own.items()} | {
        name: each.span for name, each in checked.items()
    }
    lowered = model.lower(models.Lowering(reading, known.name, identity.span, keys, others)) | others
    arguments = {
        name: lowered[name]
        for name in (*(name for name in lowered if name not in given), *given)
        if name in lowered
    }
    arguments = _with_group_params(arguments | unchecked, around)
    task = Task(
        identity.id,
        identity.name,
        identity.span,
        Import(known.module, known.name, span=written.entries["operator"].value.span),
        signature,
        known.kind == "sensor",
        _with_constants(arguments, inherited.keys() - keys.keys()),
        {name: value for defaults in around.defaults for name, value in defaults.base.items()},
    )
    return around.templates.apply(task, is_builtin=form.model not in (models.Task, models.Sensor))


def _kwargs(
    node: Node | None, own: dict[str, Entry], form: Form[models.Task], reading: Reading
) -> tuple[dict[str, Value], dict[str, Value]]:
    """`kwargs` is never refused. A known argument in it still takes its place among the layers."""
    checked, unchecked = {}, {}
    for name, (key, value) in as_mapping(node, "`kwargs`", reading.report).entries.items():
        setting = form.settings.get(name)
        if name in own or name == "task_id":
            notes = [Note("also set here", own[name].key.span)] if name in own else []
            reading.report.add(
                CONFLICTING_FIELDS, key.span, f"`{name}` is set twice", "keep one", notes=notes
            )
        elif setting and not setting.ours:
            trial = replace(reading, report=Report())
            read = setting.read(value, trial)
            checked[name] = DATA.read(value, reading) if trial.report.failed else read
        else:
            unchecked[name] = DATA.read(value, reading)
    return checked, unchecked


def _inherited(form: Form[models.Task], known: KnownClass, around: Surroundings) -> Given:
    inherited = dict(form.defaults)
    if known.signature and is_google(known.signature):
        inherited |= {name: value for key, value in around.gcp.items() if (name := form.name_for(key))}
    for defaults in around.defaults:
        inherited |= {
            name: entry.value for name, entry in defaults.offer(form, around.reading.report).items()
        }
    return inherited


def _share_inherited(
    values: Map[str, Value], own: dict[str, Entry], form: Form[models.Task], around: Surroundings
) -> None:
    for defaults in around.defaults:
        for name, entry in defaults.offers[form].items():
            if name not in own and values[name].span == entry.value.span:
                defaults.as_read.setdefault(entry.key.text, values[name])


def _with_group_params(arguments: dict[str, Value], around: Surroundings) -> dict[str, Value]:
    """Airflow drops a group's default `params` as soon as the DAG or the task has any."""
    layers = [defaults.base.get("params") for defaults in around.defaults[1:]]
    if not any(layers) or isinstance(arguments.get("params"), Invalid):
        return arguments
    maps = [layer for layer in (*layers, arguments.get("params")) if isinstance(layer, Entries)]
    return arguments | {
        "params": Entries({key: value for each in maps for key, value in each.entries.items()})
    }


def _with_constants(arguments: dict[str, Value], inherited: set[str]) -> dict[str, Value]:
    """A text that was written once for many tasks is also emitted once."""
    return {
        name: replace(value, constant=name.upper())
        if name in inherited and isinstance(value, Text) and value.span.end and not value.constant
        else value
        for name, value in arguments.items()
    }
