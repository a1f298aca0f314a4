"""What the families of template checks share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from dagsmith.diagnostics import Severity, Span
from dagsmith.model.dag import Dag, Task, Template
from dagsmith.model.values import Entries, Value, is_given

if TYPE_CHECKING:
    from dagsmith.model.template_facts import Facts, Use


@dataclass(frozen=True)
class Rendered:
    task: Task
    template: Template
    facts: "Facts"
    free: list["Use"]  # of names that neither the task's templates nor the DAG's macros define

    @property
    def doubt(self) -> Severity | None:
        """A finding is only a warning where the field may not be rendered at all."""
        return None if self.template.surely_rendered else Severity.WARNING

    def unguarded(self, depth: int) -> Iterator["Use"]:
        """The uses that fail if the first `depth` steps of their path are undefined."""
        return (
            use for use in self.free if len(use.path) >= depth and use.path[:depth] not in self.facts.guarded
        )

    def place(self, use: "Use", step: int = 0) -> Span:
        whole = self.template.place(use.line, ".".join(use.path[: step + 1]))
        if step and whole.text == ".".join(use.path[: step + 1]):
            return whole._replace(start=whole.end - len(use.path[step]))
        return self.template.place(use.line, use.path[step])


@lru_cache(maxsize=1)
def rendered(dag: Dag) -> list[Rendered]:
    if not (dag.templates or any(task.templates for task in dag.tasks.values())):
        return []
    from dagsmith.model.template_facts import facts_of  # Jinja is slow to import

    macros = keys_of(dag.arguments.get("user_defined_macros")) or set()
    found = []
    for number, task in enumerate(dag.tasks.values()):
        templates = task.templates if number else (*task.templates, *dag.templates)
        facts = [facts_of(template.text) for template in templates]
        defined = macros.union(
            *(each.assigned for each in facts)
        )  # an included file sees its includer's names
        for template, each in zip(templates, facts, strict=True):
            found.append(
                Rendered(task, template, each, [use for use in each.uses if use.path[0] not in defined])
            )
    return found


def keys_of(value: Value | None) -> set[str] | None:
    """None where the map is not known at compile time."""
    if isinstance(value, Entries):
        return set(map(str, value.entries))
    return None if is_given(value) else set()


def jinja_option(dag: Dag, name: str) -> bool:
    options = keys_of(dag.arguments.get("jinja_environment_kwargs"))
    return options is None or name in options
