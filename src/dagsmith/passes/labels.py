"""Add the FinOps labels to each BigQuery job whose class can carry them. A task's own labels win over them."""

import re
from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import Report, Severity
from dagsmith.jinja.tags import has_jinja
from dagsmith.model.dag import Dag, Task
from dagsmith.model.helpers import bigquery_label
from dagsmith.model.values import Entries, Invalid, Items, Key, Literal, Text, Value, is_given, is_true
from dagsmith.registry.classes import Registry
from dagsmith.spec.operators.labels import DROP_THEM_IF_DEFERRED, INVALID_LABEL, LOST_LABELS, has_labels, may_defer
from dagsmith.syntax.nodes import Scalar
from dagsmith.syntax.shapes import INVALID_VALUE

_SWITCH = "include_finops_labels"
_MOST = 62  # BigQuery takes 64, and Airflow adds two


def add_finops_labels(dag: Dag, registry: Registry, report: Report) -> Dag:
    labels: dict[Key, Value] = {
        name: _made_valid(Text(value.text, stays_text=True, span=value.span))
        for name, (_, value) in registry.finops_labels.items()
        if isinstance(value, Scalar)
    }
    labeller = _Labeller(Entries(labels, constant="FINOPS_LABELS"), not dag.id.isascii(), _ids_to_hash(dag), report)
    return dag.with_tasks(lambda task: task if _gets_labels_later(task) else task.with_instances(labeller.labelled))


def _gets_labels_later(task: Task) -> bool:
    """Whether a class that is not built in may get `labels` that only a run knows. Those are then left as they are."""
    if task.is_builtin or _SWITCH not in task.fields:
        return False
    instances = task.written_mapping.instances if task.written_mapping else (task,)
    if any(is_given(own := each.arguments.get("labels")) and not isinstance(own, Entries) for each in instances):
        return True
    return task.mapping is not None and not isinstance(task.mapping.rows, Items | None)


def _ids_to_hash(dag: Dag) -> set[str]:
    """Return the task ids that need a hash to have a label of their own. Of `a-b`, `a.b` and `A-B`, the last two do."""
    labels = {id: id.lower().replace(".", "-") for id in dag.tasks}
    uses = Counter(labels.values())
    return {id for id, label in labels.items() if not id.isascii() or (label != id and uses[label] > 1)}


class _Labeller(Struct, frozen=True):
    finops: Entries
    hashes_dag_id: bool
    hashed_task_ids: set[str]
    report: Report

    def labelled(self, task: Task) -> Task:
        if _SWITCH not in task.fields or _SWITCH in task.arguments:
            return task
        if not task.is_a("BigQueryInsertJobOperator"):
            return self._with_labels_argument(task)
        job = task.arguments.get("configuration")
        if isinstance(job, Entries) and (labels := self._labels(job.entries.get("labels"), task)):
            job = replace(job, entries={**job.entries, "labels": labels})
            return replace(task, arguments={**task.arguments, "configuration": job})
        return task

    def _with_labels_argument(self, task: Task) -> Task:
        labels = self._labels(task.arguments.get("labels"), task)
        arguments = {**task.arguments, **({"labels": labels} if labels else {})}
        drops_them = task.class_name in DROP_THEM_IF_DEFERRED and may_defer(arguments.get("deferrable"))
        if drops_them and has_labels(labels) and "deferrable" not in task.own_fields:
            message = "this check will not defer, because Airflow would then leave the labels off its job"
            advice = "to defer it all the same, set `deferrable: true` on the task itself"
            self.report.add(LOST_LABELS, task.span, message, advice, severity=Severity.HINT)
            arguments["deferrable"] = Literal(False)
        order = ["labels" if name == _SWITCH else name for name in task.fields]
        return replace(task, arguments={name: arguments[name] for name in (*order, *arguments) if name in arguments})

    def _labels(self, own: Value | None, task: Task) -> Value | None:
        labels = self._merged(own, self.finops if is_true(task.fields[_SWITCH]) and self.finops.entries else None)
        hashed = ("dag_id",) * self.hashes_dag_id + ("task_id",) * (task.id in self.hashed_task_ids)
        if not (hashed and isinstance(labels, Entries)):
            return labels
        entries = {key: _with_hash(label, hashed) for key, label in labels.entries.items()}
        return Entries(entries, labels if labels.constant else labels.base, span=labels.span)

    def _merged(self, own: Value | None, finops: Entries | None) -> Value | None:
        if own is None or not is_given(own):
            return finops
        if not isinstance(own, Entries):
            if finops and not isinstance(own, Invalid):
                advice = "write the labels as a map, or set `include_finops_labels: false`"
                self.report.add(INVALID_VALUE, own.span, "these labels cannot be merged with the FinOps labels", advice)
                return Invalid(span=own.span)
            return own
        own = replace(own, entries={key: _made_valid(value) for key, value in own.entries.items()})
        labels = Entries({**finops.entries, **own.entries}, finops, span=own.span) if finops else own
        if len(labels.entries) > _MOST:
            message = f"this job would have {len(labels.entries)} labels"
            self.report.add(INVALID_LABEL, own.span, message, f"keep at most {_MOST}, FinOps labels included")
        return labels


def _made_valid(label: Value) -> Value:
    """Pass Jinja through a filter that makes a valid label of its result, which cannot be checked here."""
    if isinstance(label, Text) and has_jinja(label.text) and not label.verbatim:
        return replace(label, filters=(bigquery_label.__name__,))
    return label


def _with_hash(label: Value, ids: tuple[str, ...]) -> Value:
    if isinstance(label, Text) and label.filters and any(re.search(rf"\.{id}\b", label.text) for id in ids):
        return replace(label, filters=(f"{bigquery_label.__name__}(distinct=true)",))
    return label
