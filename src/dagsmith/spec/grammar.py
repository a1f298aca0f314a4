"""The format's grammar: which keys stand where, what each takes, and its help.

The compiler takes its allowed keys from these tables. The JSON Schema, the editor and docs/keys.md walk the tree that
starts at `FILES`, so a key that is added here reaches all four. The tree goes on into the fields of the models
(`sections.py`, `task.py`, `operators/`) and into the readers of values with keys of their own, such as a schedule.
"""

from collections.abc import Container, Mapping

from msgspec.structs import replace

from dagsmith.diagnostics import Report
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.diagnostics.suggest import listed
from dagsmith.registry import file_keys
from dagsmith.registry.classes import KnownClass, Registry
from dagsmith.registry.targets import VERSIONS
from dagsmith.spec.builtins import core_fields, fields_of, task_form
from dagsmith.spec.calls import call_form
from dagsmith.spec.decorators import DECORATORS, resolve_decorator
from dagsmith.spec.form import SURELY_MISSPELT, section_form
from dagsmith.spec.keys import ANYTHING, Context, Depends, Key, Keys, Misspellings, Section, Several, ValueType, Word
from dagsmith.spec.readers import BOOLEAN, DATA_MAP, NAME, Choice, ListOf, OrJinja
from dagsmith.spec.reading import Reader
from dagsmith.spec.sections import DagSection, GcpSection, GroupFields
from dagsmith.spec.special_keys import SPECIAL_KEYS
from dagsmith.syntax.nodes import Scalar

WORD = Word()
WORDS = Several(WORD)
ANY_MAP = Section("", value=ANYTHING)
ANY_OPERATOR = KnownClass("", "", "operator")


def _only(keys: Keys, *names: str) -> dict[str, Key[ValueType]]:
    return {name: keys[name] for name in names}


# Tasks, groups and uses of task templates


class TaskItem(ValueType):
    """An item of `tasks`. What is written in it decides which keys it takes."""

    expected = "a task"

    def resolved(self, context: Context, written: Mapping[str, str]) -> Section:
        known = class_named(written, context.registry)
        if "use" in written:
            return use_section(written["use"], context, is_task="task_id" in written)
        if is_dbt_group(written):
            return dbt_group_section(context)
        if known and is_group_class(known, written):
            return group_class_section(context)
        if "group_id" in written or (known and known.name == "TaskGroup"):
            return group_section(context, may_be_a_use="operator" not in written)
        return task_section(known or ANY_OPERATOR, next(filter(written.__contains__, MAKERS), None), context)


def default_args(context: Context) -> Section:
    """Return the keys of `default_args`. It is open, because any other key may be for one of the tasks."""
    arguments = arguments_of(ANY_OPERATOR, context.registry)
    return Section("`default_args`", arguments.keys, ANYTHING, misspellings=arguments.misspellings)


TASKS = Several(TaskItem())
OPERATOR_NAME = Word("a class")

MAKERS: Keys = {
    "operator": Key(OPERATOR_NAME, "A class, by its name or its dotted path; or `TaskGroup`."),
    "decorator": Key(Word("a decorator", DECORATORS), "A TaskFlow decorator, in place of `operator`."),
    "factory": Key(Word("a dotted path"), "A function that makes the task, in place of `operator`."),
}
TEARDOWN_KEYS: Keys = {
    "setups": Key(WORDS, "The setup tasks that it undoes."),
    "on_failure_fail_dagrun": Key(BOOLEAN, "Fail the DAG's run if this teardown fails."),
}
DEPENDENCY_KEYS: Keys = {
    "depends_on": Key(WORDS, "The tasks and groups that come before it."),
    "as_setup": Key(BOOLEAN, "Makes it a setup task."),
    "as_teardown": Key(
        Section("`as_teardown`", TEARDOWN_KEYS, short_form=BOOLEAN),
        "Makes it a teardown: `true`, or `{setups: [create]}`.",
    ),
}
MAPPING_KEYS: Keys = {
    "expand": Key(ANY_MAP, "Maps it at run time, over a list for each of these fields."),
    "expand_kwargs": Key(ANYTHING, "Maps it at run time, over a list of maps of fields."),
}
TASK_KEYS: Keys = {
    "task_id": Key(WORD, "The task's name.", required=True),
    "kwargs": Key(ANY_MAP, "Arguments that are passed to the class unchecked."),
    "for_each": Key(ANY_MAP, "Repeats it at compile time: `{table: [orders, users]}` gives `${each.table}`."),
    "when": Key(BOOLEAN, "If false, it is left out, and what came before is joined to what came after."),
    **DEPENDENCY_KEYS,
    **MAPPING_KEYS,
}
GROUP_KEYS: Keys = {
    "group_id": Key(WORD, "The group's name.", required=True),
    "operator": Key(OPERATOR_NAME, "`TaskGroup`, or the dotted path of a subclass.", required=True),
    "tasks": Key(TASKS, "Tasks, groups and uses of task templates.", required=True),
    "dependencies": Key(Several(WORDS), "Lines such as `extract >> [clean, check] >> load`."),
    "infer_dependencies": Key(BOOLEAN, "Put each task after the tasks that write the tables which it reads."),
    "default_args": Key(Depends(default_args), "Defaults for the tasks' fields."),
    **_only(TASK_KEYS, "depends_on", "for_each", "when"),
    "expand": Key(ANY_MAP, "Repeats the group at run time: `{table: [orders, users]}` gives `{$item: table}`."),
    "expand_kwargs": Key(ANYTHING, "Repeats the group at run time, for each map of a list. Each key is an `$item`."),
}
USE_KEYS: Keys = {
    "use": Key(
        Depends(lambda context: Word("a task template", context.templates)),
        "One of the project's task templates, used as a group or as a task.",
        required=True,
    ),
    "with": Key(ANY_MAP, "The task template's inputs."),
}
NOT_BESIDE_USE = ("operator", "tasks", "dependencies")

DBT_OPERATORS = ("BashOperator", "KubernetesPodOperator", "DockerOperator")
DBT_SETTINGS: Mapping[str, Key[Reader]] = {
    "project": Key(
        NAME, "The folder with dbt_project.yml, from the spec or dagsmith.yaml. It is deployed with the DAG."
    ),
    "manifest": Key(NAME, "The file that `dbt parse` wrote. It is the project's `target/manifest.json` if unset."),
    "select": Key(ListOf(NAME, empty=False), "What to build, as for `dbt build --select`."),
    "exclude": Key(ListOf(NAME), "What to leave out, as for `dbt build --exclude`."),
    "selector": Key(NAME, "A selector of selectors.yml, in place of `select` and `exclude`."),
    "task_per": Key(Choice("a task size", ("model", "folder", "project")), "What one task builds.", default="model"),
    "target": Key(NAME, "The target in the profile. Make the manifest with the same one.", templated=True),
    "vars": Key(DATA_MAP, "Values for dbt's `var()`.", templated=True),
    "full_refresh": Key(OrJinja(BOOLEAN), "Build incremental models from scratch.", templated=True),
    "profile": Key(NAME, "The profile, if it is not the one that dbt_project.yml names.", templated=True),
    "profiles_dir": Key(NAME, "The folder of profiles.yml: from `project`, or absolute on a worker.", templated=True),
    "executable": Key(NAME, "The path of dbt where it runs.", default="dbt", templated=True),
    "deployed_at": Key(NAME, "Where the project already is, on the workers or in the image.", templated=True),
    "assets": Key(NAME, "Makes each table an outlet: `true` on BigQuery, or else a start such as `postgres://host`."),
}
_OPERATORS_HELP = f"{listed(DBT_OPERATORS)}, or a subclass."
_RUN_WITH = {"operator": Key(Word("a class", DBT_OPERATORS), _OPERATORS_HELP, default=DBT_OPERATORS[0])}
DBT_KEYS: Keys = {
    **DBT_SETTINGS,
    "run_with": Key(Section("`run_with`", _RUN_WITH, ANYTHING), "The operator that runs dbt, and its arguments."),
}
_DBT = Key(Section("`dbt`", DBT_KEYS), "In place of `operator` and `tasks`, makes the tasks from a dbt project.")


class ArgumentNames(ValueType):
    """A map whose keys are a class's arguments, but whose values are not theirs: `expand` has a list for each."""

    expected = "a map"

    def __init__(self, arguments: Section, *, checked: bool, in_list: bool = False) -> None:
        self.arguments = arguments
        self.keys = arguments.keys
        self.checked = checked and arguments.value is None
        self.item = self if in_list else None


def class_named(written: Mapping[str, str], registry: Registry) -> KnownClass | None:
    """Return the class that a task's `decorator` or `operator` names."""
    if name := written.get("decorator"):
        return resolve_decorator(Scalar(name, NOWHERE), registry, Report())
    return registry.resolve(name, NOWHERE, Report()) if (name := written.get("operator")) else None


def task_section(known: KnownClass, maker: str | None, context: Context) -> Section:
    """Return the keys of a task. `maker` is one of `MAKERS`, or None if none of them is written yet."""
    arguments = arguments_of(known, context.registry, decorated=maker == "decorator")
    keys = dict(_task_keys(maker))
    if known is not ANY_OPERATOR:
        # Under a decorator, `expand` names the function's arguments.
        checked = maker != "decorator"
        for name, takes in (
            ("expand", ArgumentNames(arguments, checked=checked)),
            ("expand_kwargs", ArgumentNames(arguments, checked=checked, in_list=True)),
            ("kwargs", ArgumentNames(arguments, checked=False)),
        ):
            keys[name] = replace(keys[name], takes=takes)
    keys |= arguments.keys
    names = [name for name in keys if name != maker]
    misspellings = arguments.misspellings and replace(arguments.misspellings, names=names)
    return Section(arguments.title, keys, arguments.value, misspellings=misspellings)


def _task_keys(maker: str | None) -> Keys:
    keys = {name: replace(key, common=True) for name, key in TASK_KEYS.items()}
    keys[maker or "operator"] = replace(MAKERS[maker or "operator"], required=True, common=True)
    others = {} if maker else {**_only(USE_KEYS, "use"), **_only(GROUP_KEYS, "group_id"), **MAKERS}
    return keys | {name: replace(key, required=False) for name, key in others.items() if name not in keys}


def group_section(context: Context, *, may_be_a_use: bool = False) -> Section:
    use: Keys = {"use": replace(USE_KEYS["use"], required=False), "dbt": _DBT} if may_be_a_use else {}
    # The compiler reads these on a group too, and refuses them only if they are true.
    roles = {name: replace(key, hidden=True) for name, key in DEPENDENCY_KEYS.items() if name not in GROUP_KEYS}
    arguments = core_fields("TaskGroup", GroupFields, context.registry)
    return Section("a group", {**GROUP_KEYS, **use, **roles, **arguments})


def is_dbt_group(written: Mapping[str, str]) -> bool:
    """Whether an item of `tasks` is a group of dbt's tasks. Any other class may have an argument named `dbt`."""
    return "dbt" in written and all(written.get(key, "TaskGroup") == "TaskGroup" for key in MAKERS)


def dbt_group_section(context: Context) -> Section:
    keys = {name: key for name, key in group_section(context).keys.items() if name != "tasks"}
    return Section("a dbt group", keys | {"operator": replace(keys["operator"], required=False), "dbt": _DBT})


def is_group_class(known: KnownClass, keys: Container[str]) -> bool:
    """Whether an item of `tasks` with these keys names its class as a subclass of TaskGroup."""
    if "operator" not in keys:
        return False
    if known.signature:
        return known.name != "TaskGroup" and "TaskGroup" in known.signature.lineage
    return known.name.endswith("TaskGroup") or ("group_id" in keys and "task_id" not in keys)


def group_class_section(context: Context) -> Section:
    """Return the keys of a subclass of TaskGroup. It may make its own tasks, and any other key is its argument."""
    keys = {name: key for name, key in group_section(context).keys.items() if name not in MAPPING_KEYS}
    return Section("a group", keys | {"tasks": replace(keys["tasks"], required=False)}, ANYTHING)


def use_section(template: str, context: Context, *, is_task: bool = False) -> Section:
    """Return the keys of a use of a task template. If there is no such template, it takes any input."""
    keys = dict(USE_KEYS)
    if template in context.templates:
        keys["with"] = replace(keys["with"], takes=Section(f"`{template}`", context.inputs_of(template)))
    if is_task:
        task = task_section(ANY_OPERATOR, "operator", context)
        keys |= {name: key for name, key in task.keys.items() if name not in NOT_BESIDE_USE}
        return Section("a use of a task template", keys, ANYTHING)
    keys |= {name: key for name, key in group_section(context).keys.items() if name not in NOT_BESIDE_USE}
    keys["task_id"] = Key(WORD, "In place of `group_id`, makes a template of one task a plain task.")
    keys["group_id"] = Key(WORD, "The group's name. It is the task template's name if unset.")
    return Section("a use of a task template", keys)


# The arguments of classes


def arguments_of(known: KnownClass, registry: Registry, *, decorated: bool = False) -> Section:
    """Return the fields of an operator, as a task or the `operators` section has them."""
    form = task_form(known, registry, decorated=decorated)
    keys = fields_of(form, known.signature or registry.base_of(known), registry.target)
    if not form.open:
        return Section(known.name, keys)
    return Section(known.name, keys, ANYTHING, misspellings=Misspellings(keys, SURELY_MISSPELT, among_fields=True))


def special_value(kind: str, callee: str, registry: Registry) -> Section:
    """Return the keys of a special value such as `$env`. For a `$call`, they include the callee's arguments."""
    keys = {name: replace(key, common=True) for name, key in SPECIAL_KEYS[kind].items()}
    if kind == "$call" and (found := call_form(callee, registry)):
        form, signature = found
        arguments = fields_of(form, signature, registry.target)
        return Section(form.title, {**arguments, **keys}, ANYTHING if form.open else None)
    return Section(f"`{kind}`", keys, ANYTHING if kind == "$call" else None)


# The sections of a spec


class Variables(Section):
    """A map whose keys have the form `VAR__NAME__VAR`."""


class ByClass(ValueType):
    """The `operators` section. Each key names a class, and its value has that class's fields."""

    expected = "a map"

    def under(self, name: str, context: Context) -> ValueType | None:
        known = context.registry.resolve(name, NOWHERE, Report())
        return arguments_of(known, context.registry) if known else None


def _dag(context: Context) -> Section:
    return Section("`dag`", {**core_fields("DAG", DagSection, context.registry), **ALSO_IN_DAG})


def _gcp(context: Context) -> Section:
    return Section("`gcp`", fields_of(section_form("`gcp`", GcpSection), None, context.registry.target))


OPERATORS = ByClass()
_CONFIGURATIONS: Keys = {"base_path": Key(ANYTHING, "The first folder in which Airflow looks for Jinja templates.")}
_USUAL_METADATA = ("title", "owner", "email", "version", "jira", "developer_name")

SECTIONS: Keys = {
    "for_each": Key(ANY_MAP, "Makes a DAG for each item: `{table: [orders, users]}` gives `${each.table}`."),
    "variables": Key(Variables("", value=ANYTHING), "Values for `${VAR__NAME__VAR}`, in any key or value."),
    "configurations": Key(
        Section("`configurations`", _CONFIGURATIONS, ANYTHING, misspellings=Misspellings(_CONFIGURATIONS, shortest=1)),
        "`base_path`, and values for anchors.",
    ),
    "metadata": Key(
        Section("`metadata`", dict.fromkeys(_USUAL_METADATA, Key(ANYTHING)), ANYTHING),
        "Text for the generated file's docstring, such as `title`, `owner` and `jira`.",
    ),
    "dag": Key(Depends(_dag), "The DAG's id, schedule and other arguments."),
    "gcp": Key(Depends(_gcp), "Settings for every Google task."),
    "default_args": GROUP_KEYS["default_args"],
    "operators": Key(OPERATORS, "Defaults by class."),
    "user_defined_macros": Key(ANY_MAP, "Values for `{{ name }}`."),
    "user_defined_filters": Key(ANY_MAP, "Jinja filters, each as `package.module.function`."),
    "infer_dependencies": GROUP_KEYS["infer_dependencies"],
    "tasks": replace(GROUP_KEYS["tasks"], required=False),
    "dependencies": GROUP_KEYS["dependencies"],
}
# Airflow's DAG takes these sections as arguments, so they may also stand inside `dag`.
ALSO_IN_DAG: Keys = _only(SECTIONS, "default_args", "user_defined_macros", "user_defined_filters")
LAYER_SECTIONS: Keys = {
    name: key for name, key in SECTIONS.items() if name not in ("for_each", "tasks", "dependencies")
}


# Task templates

# Each with the words for it in a message.
INPUT_TYPES = {
    "string": "text",
    "integer": "an integer",
    "number": "a number",
    "boolean": "a boolean",
    "list": "a list",
    "map": "a map",
    "enum": "one of its words",
}
_INPUT_TYPE = Choice("a type", INPUT_TYPES)
INPUT_KEYS: Keys = {
    "type": Key(_INPUT_TYPE, "The type that a value must have."),
    "description": Key(WORD, "What it is for."),
    "default": Key(ANYTHING, "Makes the input optional."),
    "enum": Key(WORDS, "The words to choose from."),
    "values": Key(WORDS, "The same as `enum`."),
}
TEMPLATE_KEYS: Keys = {
    "description": Key(ANYTHING, "What it is for."),
    "inputs": Key(
        Section("", value=Section("an input", INPUT_KEYS, short_form=_INPUT_TYPE)),
        "What a use gives under `with`. Each is read as `${inputs.name}`.",
    ),
    **_only(SECTIONS, "tasks", "dependencies"),
}


# Project files, defaults files and registries

_LAYER = Section("`defaults` and `overrides`", LAYER_SECTIONS)
_RULES = Several(Depends(lambda context: Word("a rule", context.rules)))

CHECKS_KEYS: Keys = {
    "ignore": Key(_RULES, "Warnings and hints to silence."),
    "error": Key(_RULES, "Warnings and hints to make errors."),
}
DEFAULTS_KEYS: Keys = {
    "variables": SECTIONS["variables"],
    "defaults": Key(_LAYER, "Sections that each spec starts from."),
}
ENVIRONMENT_KEYS: Keys = {
    "variables": SECTIONS["variables"],
    "overrides": Key(_LAYER, "Sections that win over each spec's own."),
    "output_dir": Key(WORD, "The folder of generated DAG files."),
}
PROJECT_KEYS: Keys = {
    "name": Key(WORD, "Tells this project's files from others in a shared output folder."),
    "airflow": Key(Word("a version", VERSIONS, exact=True), "The version of Airflow to compile for."),
    "specs": Key(WORDS, "What a command with no targets works on."),
    "output_dir": ENVIRONMENT_KEYS["output_dir"],
    "requirements": Key(WORDS, "Packages that no spec shows, such as a connection's provider."),
    "python_path": Key(WORDS, "The folders of your Python modules, which are checked and deployed with the DAGs."),
    "registry": Key(WORDS, "Files that name your own operators."),
    "templates": Key(WORDS, "The folders of task templates."),
    **DEFAULTS_KEYS,
    "environments": Key(
        Section("", value=Section("an environment", ENVIRONMENT_KEYS)), "Settings to choose between with `--env`."
    ),
    "checks": Key(Section("`checks`", CHECKS_KEYS), "Rules to silence, and rules to make errors."),
}


class RegistryEntry(Section):
    """Nothing else can supply its required keys, so a schema may demand them."""


def _registry_keys() -> Keys:
    types = {"type": Choice("a type of class", file_keys.CLASS_TYPES), "alias": WORDS}
    entry = {
        name: Key(types.get(name, WORD), doc, required=name in file_keys.REQUIRED_KEYS)
        for name, doc in file_keys.ENTRY_KEYS.items()
    }
    entries = Section("", value=RegistryEntry("a registry entry", entry))
    origins = {name: Key(entries, doc) for name, doc in file_keys.ORIGINS.items()}
    classes = Section(f"`{file_keys.CLASSES_KEY}`", origins)
    return {
        name: Key(classes if name == file_keys.CLASSES_KEY else ANY_MAP, doc)
        for name, doc in file_keys.REGISTRY_KEYS.items()
    }


def _test_file(_context: Context) -> Section:
    from dagsmith.spec.test_files import TEST_FILE  # compiling a spec has no need of it

    return TEST_FILE


# The root of the tree, for each kind of file.
FILES: Mapping[str, ValueType] = {
    "spec": Section("a spec", SECTIONS),
    "template": Section("a task template", TEMPLATE_KEYS),
    "defaults": Section("a defaults file", DEFAULTS_KEYS),
    "project": Section("a project file", PROJECT_KEYS),
    "registry": Section("a registry", _registry_keys()),
    "test": Depends(_test_file),
}
EXPANDED_FILES = ("spec", "template", "defaults", "project")  # the kinds in which `$file` and `$glob` are read
