"""Preparing a task's templated fields, so that Airflow renders each as its author meant."""

import ast
import re
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

from dagsmith.build.template_files import INVALID_FILE_NAME, TemplateFiles
from dagsmith.diagnostics import rule
from dagsmith.diagnostics.suggest import quoted
from dagsmith.model import helpers, jinja
from dagsmith.model.dag import Task, Template
from dagsmith.model.values import Entries, Helper, Items, Key, Text, Value, is_true, items_of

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

_NOT_RELATIVE = re.compile(r"[/~$]|[A-Za-z][\w+.-]*://|[A-Za-z]:[\\/]")
_SQL_FIELDS = (("sql",), ("configuration", "query", "query"))
_USUAL_EXTENSIONS = (".sql", ".hql", ".sh", ".bash")
_NO_FILE = "{# #}"  # Airflow opens any value with a template extension at its very end


@dataclass
class TemplatePass:
    files: TemplateFiles
    native: bool
    filters: dict[Key, Value] = field(default_factory=dict)  # our helpers that some template now uses

    def apply(self, task: Task, *, is_builtin: bool) -> Task:
        native = task.get("render_template_as_native_obj")
        fields = _Fields(
            self, task, is_builtin, is_true(native) if native else self.native, _extensions(task)
        )
        arguments = {name: fields.argument(name, value) for name, value in task.arguments.items()}
        return replace(task, arguments=arguments, templates=tuple(fields.templates))


def _extensions(task: Task) -> tuple[str, ...]:
    written = tuple(
        each.text for each in items_of(task.arguments.get("templates_exts")) if isinstance(each, Text)
    )
    return written or (task.signature.template_ext if task.signature else ())


@dataclass
class _Fields:
    shared: TemplatePass
    task: Task
    is_builtin: bool
    native: bool
    extensions: tuple[str, ...]
    templates: list[Template] = field(default_factory=list)

    def argument(self, name: str, value: Value) -> Value:
        if self.task.signature is None:
            return self._walk(value, (name,)) if name not in ("params", "doc_md") else value
        known = self.task.signature.arguments.get(name)
        return self._walk(value, (name,)) if known and known.templated else value

    def _walk(self, value: Value, where: tuple[Key, ...]) -> Value:
        if isinstance(value, Text):
            return self._text(value, where)
        if isinstance(value, Items):
            return replace(value, items=tuple(self._walk(item, where) for item in value.items))
        if isinstance(value, Entries):
            base = value.base and self._walk(value.base, where)
            entries = {key: self._walk(item, (*where, key)) for key, item in value.entries.items()}
            return replace(value, entries=entries, base=base if isinstance(base, Entries) else None)
        return value

    def _text(self, value: Text, where: tuple[Key, ...]) -> Value:
        argument, is_sql = str(where[0]), where in _SQL_FIELDS
        beside = value.span.file.path.parent if value.span.end else self.shared.files.places.spec.parent
        if not value.filters and (name := self._file_name(value, is_sql, beside)):
            return self._file(value, name, argument, beside)
        text = value.text
        if jinja.has_jinja(text):
            text, templates = self.shared.files.follow(Template(text, value.span, argument), beside)
            self.templates += templates
        if self.task.signature:
            text = self._protected(text, value, argument)
        constant = f"_sql_{self.task.name}" if is_sql and "\n" in text.strip() else value.constant
        return (
            value
            if (text, constant) == (value.text, value.constant)
            else replace(value, text=text, constant=constant)
        )

    def _file_name(self, value: Text, is_sql: bool, beside: Path) -> str | None:
        text = value.text.strip() if is_sql else value.text
        if self.task.signature is None:  # its extensions are unknown, so only a file that is there counts
            likely = text.endswith(_USUAL_EXTENSIONS) and not _NOT_RELATIVE.match(text)
            return text if likely and self.shared.files.find(text, beside) else None
        if not (text.lower() if is_sql else text).endswith(self.extensions):
            return text if is_sql and re.fullmatch(r"[\w.-]+(/[\w.-]+)+", text) else None
        if re.search(r"\s", jinja.blank_tags(text)):
            return None
        report = self.shared.files.report
        if _NOT_RELATIVE.match(text):
            if is_sql and not text.startswith("$"):
                message = f"Airflow cannot open {quoted(text)}"
                report.add(INVALID_FILE_NAME, value.span, message, "write a path relative to the spec")
            return None
        if jinja.has_jinja(text):
            advice = f"name a fixed file; if this is not a file to open, end it with `{_NO_FILE}`"
            report.add(
                INVALID_FILE_NAME, value.span, "Airflow does not render Jinja in a file's name", advice
            )
            return None
        return text.replace("\\", "/")

    def _file(self, value: Text, name: str, argument: str, beside: Path) -> Value:
        used = self.shared.files.use(name, value.span, beside, argument)
        self.templates += used.templates
        extensions = self.task.arguments.get("templates_exts")
        if argument in ("op_args", "op_kwargs") and extensions and not extensions.span.end and used.templates:
            message = f"the function will get the text of {quoted(name)}, not its name"
            advice = "set `templates_exts: [.sql]` for the text, or `templates_exts: []` for the name"
            self.shared.files.report.add(VALUE_BECOMES_FILE, value.span, message, advice)
        # Other classes may look at the name themselves, to tell JSON from YAML.
        included = self.is_builtin or (argument == "sql" and self.task.signature is not None)
        return replace(value, text=f"{{% include {used.name!r} %}}" if included else used.name)

    def _protected(self, text: str, value: Text, argument: str) -> str:
        if value.filters:
            for name in (each.partition("(")[0] for each in value.filters):
                self.shared.filters[name] = Helper(getattr(helpers, name))
            return jinja.piped(text, value.filters, self.native)
        if self.native and not jinja.has_jinja(text) and _reads_as_python(text):
            return f"{{{{ {text!r} | {'tojson' if text.isascii() else 'pprint'} }}}}"
        if self.native and value.stays_text and jinja.has_jinja(text) and not re.match(r"[a-z]\w*[/ ]", text):
            return jinja.piped(text, () if jinja.sole_expression(text) is None else ("string",), native=True)
        if text.endswith(self.extensions):
            return text + (" " if argument == "bash_command" else _NO_FILE)
        return text


def _reads_as_python(text: str) -> bool:
    """Native rendering turns such a text into a number, a list and so on."""
    with warnings.catch_warnings(action="ignore"):
        try:
            ast.literal_eval(ast.parse(text, mode="eval"))
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return False
    return True
