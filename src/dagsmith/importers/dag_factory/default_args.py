"""`default_args`, of a DAG and of a group."""

from collections.abc import Iterator

from dagsmith.diagnostics import Span
from dagsmith.diagnostics.suggest import closest, quoted
from dagsmith.importers.dag_factory import assets, callables, times, values
from dagsmith.importers.dag_factory.reading import Entries, Reading
from dagsmith.importers.draft import Draft, Fields, Group, Task
from dagsmith.importers.findings import CHANGED, CHECK, IGNORED
from dagsmith.registry.classes import Registry

_SECONDS = {"retry_delay_sec": "retry_delay", "sla_secs": "sla"}
_NEVER_READ = {**_SECONDS, "execution_timeout_secs": "execution_timeout", "retry_delay_secs": "retry_delay"}


def of_dag(entries: Entries, dag_zone: str, reading: Reading) -> Fields:
    rest = dict(entries)
    fields = times.take_dates(rest, times.zone_name(rest), dag_zone, reading)
    rest.pop("timezone", None)
    if reading.is_old:
        fields |= times.take_seconds(rest, _SECONDS, reading)
    fields |= _common(rest, reading)
    written = {_SECONDS.get(name, name): None for name in entries}
    return {name: fields[name] for name in (*written, *fields) if name in fields}


def of_group(entries: Entries, dag_zone: str, reading: Reading) -> Fields:
    return times.take_dates(entries, "UTC", dag_zone, reading, relabels=False) | _common(entries, reading)


def _common(entries: Entries, reading: Reading) -> Fields:
    for old in [name for name in entries if name in _NEVER_READ]:
        reading.ignored(entries.pop(old), f"to make it count, write `{_NEVER_READ[old]}` in the spec's `default_args`")
    fields = callables.take_callbacks(entries, callables.OF_TASKS, reading)
    for entry in [entries.pop(name) for name in ("inlets", "outlets") if name in entries]:
        fields[entry.key.text] = reading.field(entry, assets.listed(entry.value, reading))
    return fields | values.fields_of(entries, reading)


def drop_unused(drafts: list[Draft], registry: Registry) -> None:
    """Airflow ignores a default that no task takes, and a spec refuses it. A shared one may serve another DAG."""
    used: set[Span | None] = set()
    unused = []
    for draft in drafts:
        used.update(each.span for task in draft.tasks for each in task.arguments.values())
        for fields, tasks in _layers(draft):
            for name in list(fields):
                if _is_taken(name, tasks, registry):
                    used.add(fields[name].span)
                else:
                    unused.append((draft, name, fields.pop(name).span))
    for draft, name, span in unused:
        if name == "provide_context":
            draft.report.add(CHANGED, span, "`provide_context` is left out", "Airflow always passes it")
        elif span not in used:
            draft.report.add(
                IGNORED, span, f"Airflow ignored {quoted(name)}, which no task takes", _advice(name, registry)
            )


def report_dropped_slas(draft: Draft, registry: Registry) -> None:
    holders = [draft.dag, *(fields for fields, _ in _layers(draft)), *(task.arguments for task in draft.tasks)]
    for name in ("sla", "sla_miss_callback") if draft.airflow != registry.target.major else ():
        for fields in holders if name in registry.target.retired else ():
            if name in fields:
                message = f"{registry.target} ignores `{name}`"
                draft.report.add(CHECK, fields[name].span, message, registry.target.retired[name][1])


def _layers(draft: Draft) -> Iterator[tuple[Fields, list[Task]]]:
    yield draft.default_args, draft.tasks
    inside = draft.tasks_by_group()
    for name, group in draft.members.items():
        if isinstance(group, Group):
            yield group.default_args, inside[name]


def _is_taken(name: str, tasks: list[Task], registry: Registry) -> bool:
    if name in registry.catalog.core("BaseOperator").arguments or name == "task_concurrency":
        return True
    if name == "provide_context":
        return any(task.takes(name) is None for task in tasks)
    may_be = name not in (*registry.catalog.core("DAG").arguments, "schedule_interval", "concurrency")
    return any(task.takes(name) or (may_be and task.takes(name) is None) for task in tasks)


def _advice(name: str, registry: Registry) -> str:
    if name in (*registry.catalog.core("DAG").arguments, "schedule_interval", "concurrency"):
        return "to make it count, write it under the spec's `dag`"
    meant = closest(name, registry.catalog.core("BaseOperator").arguments)
    return f"if `{meant}` was meant, write that in the spec" if meant else "it is left out"
