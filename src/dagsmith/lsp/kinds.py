"""What an open file is to us. Editors hand over every YAML file, and most are other tools'."""

from enum import Enum, auto
from pathlib import Path

from dagsmith.build.outline import MAKERS
from dagsmith.driver.workspace import Workspace
from dagsmith.expand.layers import LAYER_SECTIONS, SECTIONS
from dagsmith.expand.project import DEFAULTS_FILES, DEFAULTS_KEYS, PROJECT_FILES
from dagsmith.expand.templates import TEMPLATE_KEYS
from dagsmith.lsp.places import CARET, map_under
from dagsmith.registry.registry_file import CLASSES_KEY, LABELS_KEY
from dagsmith.source.files import is_yaml
from dagsmith.source.nodes import Mapping, Node, Scalar, Sequence, items_of

_TASK_KEYS = {"task_id", "group_id", "use", *MAKERS}
_ONLY_OURS = {"default_args", "user_defined_macros", "user_defined_filters"}


class Kind(Enum):
    SPEC = auto()
    TEMPLATE = auto()
    DEFAULTS = auto()
    PROJECT = auto()
    REGISTRY = auto()
    INCLUDED = auto()  # not YAML: it is ours if a spec names it
    UNDECIDED = auto()  # too little is typed to tell, so it gets completion and no diagnostics
    FOREIGN = auto()


def kind_of(path: Path, root: Node, workspace: Workspace) -> Kind:
    project, keys = workspace.project, _keys(root)
    if not is_yaml(path):
        return Kind.INCLUDED
    if path.name in PROJECT_FILES:
        return Kind.PROJECT
    if path.name in DEFAULTS_FILES:
        is_ours = project.root or keys <= {*DEFAULTS_KEYS, *LAYER_SECTIONS}
        return Kind.DEFAULTS if is_ours else Kind.FOREIGN
    if path in project.registries or (keys and keys <= {CLASSES_KEY, LABELS_KEY}):
        return Kind.REGISTRY
    if any(map(path.is_relative_to, project.templates)):
        return Kind.TEMPLATE if is_surely_ours(root) or _may_be_ours(root, TEMPLATE_KEYS) else Kind.FOREIGN
    if is_surely_ours(root):
        return Kind.SPEC
    if not _may_be_ours(root, SECTIONS):
        return Kind.FOREIGN
    is_expected = any(map(path.is_relative_to, project.specs)) or (project.root and keys & _ONLY_OURS)
    return Kind.SPEC if is_expected and keys else Kind.UNDECIDED


def _keys(root: Node) -> set[str]:
    """Without a word that is still being typed."""
    entries, text = map_under(root).entries, root.span.file.text
    whole = (name for name, (key, _) in entries.items() if ":" in text[key.span.end : key.span.end + 2])
    return {name for name in whole if CARET not in name and not name.startswith("x-")}


def _tasks(root: Node) -> list[Mapping]:
    return [each for each in items_of(map_under(root).get("tasks")) if isinstance(each, Mapping)]


def is_surely_ours(root: Node) -> bool:
    if "dag_id" in map_under(root, "dag").entries:
        return True
    if "dag" in _keys(root) and _keys(root) <= set(SECTIONS):
        return True
    return any(len(_TASK_KEYS & task.entries.keys()) > 1 or "use" in task.entries for task in _tasks(root))


def _may_be_ours(root: Node, known: tuple[str, ...]) -> bool:
    if isinstance(root, Sequence) or (isinstance(root, Scalar) and len(root.text.split()) > 1):
        return False
    of_others = (task for task in _tasks(root) if _keys(task) and _TASK_KEYS.isdisjoint(task.entries))
    return _keys(root) <= set(known) and not any(of_others)
