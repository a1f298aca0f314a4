"""Prepare the fields that Airflow renders, so that each comes out as its author meant.

A file's name becomes the name of its copy, a `$literal` is escaped, and a result keeps the type that its field needs.
"""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.diagnostics import rule
from dagsmith.diagnostics.suggest import quoted
from dagsmith.jinja import tags
from dagsmith.jinja.environment import settings_of
from dagsmith.jinja.escaping import escaped, kept_as_text
from dagsmith.jinja.results import merged_params
from dagsmith.model import helpers
from dagsmith.model.dag import Dag, Expansion, Group, JinjaTemplate, Task
from dagsmith.model.values import (
    Call,
    Entries,
    Env,
    FieldType,
    Helper,
    Import,
    Items,
    Key,
    Literal,
    Text,
    Value,
    entries_of,
    items_of,
    map_items,
    parts,
)
from dagsmith.passes.field_types import (
    is_meant_as_text,
    is_read_when_parsed,
    must_stay_text,
    native_filters,
    text_filters,
    type_to_check,
)
from dagsmith.passes.files import NO_FILE, USUAL_EXTENSIONS, TemplateFiles, file_name, with_includes_placed
from dagsmith.registry.classes import BUNDLED
from dagsmith.registry.signatures import Signature
from dagsmith.spec.manifests import RENDERED_FIELDS
from dagsmith.sql.queries import QUERY_PATHS
from dagsmith.syntax.shapes import INVALID_VALUE

VALUE_BECOMES_FILE = rule.warning(
    "value-becomes-file",
    """`templates_exts` defaults to `.sql`, so an argument that ends in `.sql` reaches the function as that file's
    rendered text, not as its name. Write `templates_exts` to say which you mean.""",
    bad="""
    tasks: [{task_id: run, operator: PythonOperator, python_callable: acme.jobs.run, op_args: [load.sql]}]
    # file: load.sql
    SELECT 1
    """,
    good="""
    tasks:
      - task_id: run
        operator: PythonOperator
        python_callable: acme.jobs.run
        op_args: [load.sql]
        templates_exts: []
    """,
)


class _PreparedMap(Struct, frozen=True):
    original: Entries  # held so that its id is not used again
    result: Entries
    templates: list[JinjaTemplate]
    filters: list[str]


def prepare_jinja(dag: Dag, files: TemplateFiles) -> Dag:
    """Rewrite each text that Airflow renders, find the files that it opens, and list its Jinja for the checks."""
    shared = _DagRewriter(dag, files, dag.renders_natively())
    root = shared.group(replace(dag.root, arguments=dag.arguments))
    return replace(dag, root=replace(root, arguments={}), arguments=root.arguments, templates=tuple(shared.templates))


def declare_filters(dag: Dag) -> Dag:
    """Add the filters of ours that the DAG's Jinja now uses to its `user_defined_filters`."""
    filters = dict(entries_of(dag.arguments.get("user_defined_filters")))
    filters |= {name: Helper(getattr(helpers, name)) for name in _filters_in(dag.root)}
    for name, function in helpers.BUILT_IN_FILTERS.items():
        if name not in filters and _uses_filter(name, dag):
            filters[name] = Helper(function)
    return replace(dag, arguments={**dag.arguments, "user_defined_filters": Entries(filters)}) if filters else dag


def _uses_filter(name: str, dag: Dag) -> bool:
    templates = (*dag.templates, *(each for task in dag.tasks.values() for each in task.templates))
    texts = [each.text for each in templates if name in each.text]
    if not texts or settings_of(dag).has_unknown_extensions:  # which may bring a filter of that name
        return False
    from dagsmith.jinja.facts import facts_of

    return any(each.name == name for text in texts for each in facts_of(text).filters)


def _filters_in(group: Group) -> Iterator[str]:
    for child in group.children:
        yield from _filters_in(child) if isinstance(child, Group) else child.filters
    yield from group.filters


class _DagRewriter(Struct):
    """Prepares the tasks and groups of one DAG."""

    dag: Dag
    files: TemplateFiles
    native: bool  # the DAG's own setting
    templates: list[JinjaTemplate] = field(default_factory=list)  # of callbacks that belong to no one task
    constants: dict[tuple[object, ...], _PreparedMap] = field(default_factory=dict)

    def group(self, group: Group) -> Group:
        children = [
            self.group(each) if isinstance(each, Group) else each.with_instances(self._task) for each in group.children
        ]
        fields, arguments = _FieldRewriter(self, self.native, templates=self.templates), dict(group.arguments)
        if isinstance(defaults := arguments.get("default_args"), Entries):
            entries = {key: fields.argument(str(key), each, is_base=True) for key, each in defaults.entries.items()}
            arguments["default_args"] = replace(defaults, entries=entries)
        arguments = {name: fields.argument(name, each, is_base=True) for name, each in arguments.items()}
        return replace(group, arguments=arguments, children=tuple(children), filters=tuple(fields.filters))

    def _task(self, task: Task) -> Task:
        native = self.dag.renders_natively(task)
        params = tuple(filter(None, (task.defaults.get("params"), *task.every("params")))) if native else ()
        extensions = task.arguments.get("templates_exts")
        fields = _FieldRewriter(self, native, task.signature, task.name, task.is_builtin, extensions, params)
        base = task.base.arguments if task.base else {}
        arguments = {
            name: value if isinstance(value, Literal) else fields.argument(name, value, is_base=name in base)
            for name, value in task.arguments.items()
        }
        if mapping := task.mapping:  # of a TaskFlow function, whose items Airflow renders as part of `op_kwargs`
            items = partial(fields.argument, "op_kwargs")
            lists = {name: items(each) for name, each in mapping.lists.items()}
            mapping = Expansion(lists, mapping.rows and items(mapping.rows))
        templates, filters = tuple(fields.templates), tuple(fields.filters)
        return replace(task, arguments=arguments, mapping=mapping, templates=templates, filters=filters)


class _FieldRewriter(Struct):
    """Prepares the arguments of one task or notifier, and adds what it finds to `templates` and `filters`."""

    shared: _DagRewriter
    native: bool
    signature: Signature | None = None
    owner: str = ""
    is_builtin: bool = False
    written_extensions: Value | None = None
    params: tuple[Value, ...] = ()  # the task's, over the DAG's
    callback: str = ""  # the argument, if this is a notifier inside one
    templates: list[JinjaTemplate] = field(default_factory=list)
    filters: list[str] = field(default_factory=list)
    extensions: tuple[str, ...] = ()  # of the names that Airflow opens as files

    def __post_init__(self) -> None:
        written = tuple(each.text for each in items_of(self.written_extensions) if isinstance(each, Text))
        self.extensions = written or (self.signature.template_ext if self.signature else ())

    def argument(self, name: str, value: Value, *, is_base: bool = False) -> Value:
        if name.endswith("_callback") or name == "notifiers":
            return map_items(value, lambda each: self._notifier(each, name))
        known = self.signature.arguments.get(name) if self.signature else None
        is_rendered = known.templated if known else self.signature is None and not is_base
        is_one_template = isinstance(value, Text) and value.field_type
        if is_one_template and self.signature and is_read_when_parsed(self.signature, name):
            message = f"{self.signature.name} reads `{name}` when the DAG is parsed, so it cannot be one template"
            self.shared.files.report.add(INVALID_VALUE, value.span, message, "write out the list or the map")
            return value
        return self._walk(value, (name,)) if is_rendered else value

    def _notifier(self, value: Value, callback: str) -> Value:
        if not isinstance(value, Call):
            return value
        if value.signature is None:
            self._refuse_literals(value)
            return with_includes_placed(value, self.shared.files, callback)
        native = self.shared.native  # a notifier follows the DAG, whatever its task says
        fields = _FieldRewriter(self.shared, native, value.signature, self.owner, callback=callback)
        fields.templates, fields.filters = self.templates, self.filters
        return replace(value, kwargs={name: fields.argument(name, each) for name, each in value.kwargs.items()})

    def _refuse_literals(self, call: Call) -> None:
        """Refuse `$literal` Jinja in an unknown callback. A notifier needs it escaped, and a function does not."""
        for part in parts(call):
            if isinstance(part, Text) and part.verbatim and tags.has_jinja(part.text):
                message = "`$literal` cannot protect this, since the callback is not in the catalog"
                advice = "write it as plain text; if the callback renders it, inside `{% raw %}...{% endraw %}`"
                self.shared.files.report.add(INVALID_VALUE, part.span, message, advice)

    def _walk(self, value: Value, where: tuple[Key, ...]) -> Value:
        if isinstance(value, Text):
            text = value if self._is_left_alone(value, where) else self._rewritten(value, where)
            # It was read as a whole list, but its task turns the DAG's native rendering off.
            is_one_item = self.shared.native and not self.native and value.field_type and value.field_type.is_list
            return Items((text,), span=value.span) if is_one_item else text
        # A blank default stays as it is, for the guards on deletes to see.
        if isinstance(value, Env) and isinstance(value.default, Text) and value.default.text.strip():
            return replace(value, default=self._walk(value.default, where))
        if isinstance(value, Entries) and value.constant:
            return self._shared_map(value, where)
        if isinstance(value, Items):
            return map_items(value, lambda item: self._walk(item, where))
        if isinstance(value, Entries):
            return self._map(value, where)
        if isinstance(value, Call) and isinstance(value.callee, Import):
            nested = RENDERED_FIELDS.get(value.callee.attribute, ())
            kwargs = {name: self._walk(each, where) if name in nested else each for name, each in value.kwargs.items()}
            return replace(value, kwargs=kwargs)
        return value

    def _map(self, value: Entries, where: tuple[Key, ...]) -> Entries:
        base = self._shared_map(value.base, where) if value.base else None
        inherited = value.base.entries if value.base else {}
        entries = {
            key: base.entries[key] if base and inherited.get(key) is item else self._walk(item, (*where, key))
            for key, item in value.entries.items()
        }
        return Entries(entries, base, span=value.span, constant=value.constant)

    def _shared_map(self, value: Entries, where: tuple[Key, ...]) -> Entries:
        """Prepare a map only once if many tasks hold it, as they do the FinOps labels."""
        key = id(value), self.native, self.extensions, where, *map(id, self.params)
        if key not in self.shared.constants:
            apart = replace(self, templates=[], filters=[])
            self.shared.constants[key] = _PreparedMap(value, apart._map(value, where), apart.templates, apart.filters)
        self.templates += self.shared.constants[key].templates
        self.filters += self.shared.constants[key].filters
        return self.shared.constants[key].result

    def _is_left_alone(self, value: Text, where: tuple[Key, ...]) -> bool:
        """Whether Airflow would neither render, open nor convert the text. That is true of most."""
        if "{" in value.text or self.native or value.verbatim or where in QUERY_PATHS:
            return False
        return not value.text.endswith(self.extensions if self.signature else USUAL_EXTENSIONS)

    def _rewritten(self, value: Text, where: tuple[Key, ...]) -> Text:
        argument, is_sql, file = str(where[0]), where in QUERY_PATHS, ""
        extensions = self.extensions if self.signature else None
        if value.verbatim:
            text = escaped(value.text, self.extensions or (() if self.signature else USUAL_EXTENSIONS), self.native)
        elif not value.filters and (name := file_name(value, extensions, self.shared.files, is_sql=is_sql)):
            file = self._file(value, name, argument)
            # Other classes may look at the name themselves, to tell JSON from YAML.
            is_included = self.is_builtin or (argument == "sql" and self.signature is not None)
            text = f"{{% include {file!r} %}}" if is_included else file
        else:
            text = self._text(value, where)
        constant = f"_sql_{self.owner}" if is_sql and "\n" in text.strip() else value.constant
        if (text, constant, file) == (value.text, value.constant, ""):
            return value
        return replace(value, text=text, constant=constant, original=value.text, file=file)

    def _text(self, value: Text, where: tuple[Key, ...]) -> str:
        argument = str(where[0])
        text, first = value.text, len(self.templates)
        if "{%" in text:
            template = JinjaTemplate(text, value.span, argument)
            text, templates = self.shared.files.follow(template, self.shared.files.folder_of(value))
            self._record(templates, argument)
        elif tags.has_jinja(text) and value.span.file.path is not BUNDLED:  # our own need no checking
            self._record((JinjaTemplate(text, value.span, argument),), argument)
        if self.signature is None:
            return text
        as_text = None if self._keeps_type(value) else type_to_check(value, self.signature, where)
        if as_text and len(self.templates) > first:
            self.templates[first] = replace(self.templates[first], field_type=as_text)
        conversion = native_filters(value) if self._keeps_type(value) else text_filters(value, as_text)
        return self._protected(text, value, argument, conversion)

    def _keeps_type(self, value: Text) -> bool:
        """Whether the result keeps its type. Jinja can give a whole list only if the DAG itself renders natively."""
        if value.field_type is FieldType.LIST_ITEM:
            return False
        return self.native and (self.shared.native or not (value.field_type and value.field_type.is_list))

    def _stays_text(self, value: Text, argument: str) -> bool:
        if (must := must_stay_text(value)) or self.signature is None or not tags.has_jinja(value.text):
            return must
        names = {"params": merged_params((self.shared.dag.arguments.get("params"), *self.params))}
        return is_meant_as_text(value, self.signature, argument, names)

    def _record(self, templates: tuple[JinjaTemplate, ...], argument: str) -> None:
        is_sure = self.signature is not None and argument in self.signature.template_fields
        for each in templates:
            self.templates.append(replace(each, argument=self.callback or argument, surely_rendered=is_sure))

    def _file(self, value: Text, name: str, argument: str) -> str:
        """Place the file that a value names, and return the name that Airflow opens it by."""
        used = self.shared.files.use(name, value.span, self.shared.files.folder_of(value), argument)
        self._record(used.templates, argument)
        extensions = self.written_extensions
        if argument in ("op_args", "op_kwargs") and extensions and not extensions.span.is_written and used.templates:
            message = f"the function will get the text of {quoted(name)}, not its name"
            advice = "set `templates_exts: [.sql]` for the text, or `templates_exts: []` for the name"
            self.shared.files.report.add(VALUE_BECOMES_FILE, value.span, message, advice)
        return used.name

    def _protected(self, text: str, value: Text, argument: str, conversion: tuple[str, ...]) -> str:
        """Add the text's filters, and keep Airflow from taking it for a number or for a file's name."""
        if filters := (*conversion, *value.filters):
            self.filters += (each.partition("(")[0] for each in filters)
            wants_no_text = self._keeps_type(value) and value.field_type and not value.field_type.takes_text
            gives_no_text = wants_no_text and not value.filters and tags.sole_expression(text)
            return tags.piped(text, filters, self.native and not gives_no_text)
        if self.native and (kept := kept_as_text(text, even_if_rendered=self._stays_text(value, argument))):
            return kept
        if text.endswith(self.extensions):
            return text + (" " if argument == "bash_command" else NO_FILE)
        return text
