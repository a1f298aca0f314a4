"""Nothing defers unless the spec says so. Otherwise a site's `default_deferrable` would decide."""

from msgspec.structs import replace

from dagsmith.model.dag import Group, Task
from dagsmith.model.values import Entries, Literal
from dagsmith.registry.targets import Target

_OFF = Literal(False)


def never_deferring(default_args: Entries, root: Group, target: Target) -> tuple[Entries, Group]:
    """Said once, in `default_args`; or on each task, where a mapped function would be handed it and fail."""
    tasks = list(root.tasks())
    if not any(map(_is_undecided, tasks)):
        return default_args, root
    if target.mapped_functions_get_all_defaults and any(task.is_mapped_function for task in tasks):
        return default_args, _on_each_task(root)
    return replace(default_args, entries={**default_args.entries, "deferrable": _OFF}), root


def _is_undecided(task: Task) -> bool:
    takes_it = task.signature is not None and "deferrable" in task.signature.arguments
    return takes_it and not task.every("deferrable") and not (task.mapping and "deferrable" in task.mapping.lists)


def _on_each_task(group: Group) -> Group:
    def decided(task: Task) -> Task:
        return replace(task, arguments={**task.arguments, "deferrable": _OFF}) if _is_undecided(task) else task

    children = (_on_each_task(each) if isinstance(each, Group) else decided(each) for each in group.children)
    return replace(group, children=tuple(children))
