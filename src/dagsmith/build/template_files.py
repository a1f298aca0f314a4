"""Finding the files that templates name, and placing them so that Airflow opens the same ones.

Airflow looks in the DAG file's folder, then along the search path. A file from outside the output folder is
copied to `_files/<dag_id>/`, which joins the search path. Where its plain name would find another file first,
the template names it by its whole path from the output folder.
"""

import posixpath
import re
from pathlib import Path

from msgspec import Struct, field

from dagsmith.diagnostics import Report, Severity, SourceFile, Span, rule
from dagsmith.diagnostics.suggest import closest, listed, quoted
from dagsmith.diagnostics.text import shown_path
from dagsmith.model import jinja
from dagsmith.model.dag import COPIES_FOLDER, Template
from dagsmith.model.values import BesideDag, Text, Value
from dagsmith.source.files import Files, absolute
from dagsmith.source.limits import DEEPEST_INCLUDE, TooLarge

MISSING_FILE = rule.error(
    "missing-file",
    """Airflow loads a DAG whose SQL or script file is missing, and the task fails when it runs. Files are looked
    for beside the spec, at the project's root, in the output folder and on the search path. If the spec names a
    search path that this machine lacks, a missing file is only a warning.""",
    bad="""
    tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: sql/chek.sql}]
    # file: sql/check.sql
    SELECT true
    """,
    good="""
    tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: sql/check.sql}]
    # file: sql/check.sql
    SELECT true
    """,
)
INVALID_FILE_NAME = rule.error(
    "invalid-file-name",
    """A template file is named by a fixed, relative path that stays inside the project, so that it can be checked
    and deployed with the DAG. Airflow does not render a file's name.""",
    bad='tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: "sql/{{ ds }}.sql"}]',
    good="""tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: "SELECT '{{ ds }}' > '2026'"}]""",
)

COMPOSER_DAGS = "/home/airflow/gcs/dags"
_PARSED_BY_AIRFLOW = (".py", ".zip", ".airflowignore")


class Places(Struct, frozen=True):
    spec: Path
    output: Path
    project: Path | None = None

    @property
    def trusted(self) -> list[Path]:
        """What may be copied into the output folder."""
        return [self.output, *([self.project] if self.project else [Path.cwd(), self.spec.parent])]


class Used(Struct, frozen=True):
    name: str  # for the generated file to use
    templates: tuple[Template, ...] = ()  # the file, and those that it includes


class TemplateFiles(Struct):
    files: Files
    report: Report
    places: Places
    dag_id: str
    base_path: Text | None
    search_path: list[Text]
    copies: dict[str, str] = field(default_factory=dict)
    sources: dict[str, SourceFile] = field(default_factory=dict)
    _owners: dict[str, Path] = field(default_factory=dict)  # the file that each plain name stands for
    _used: dict[tuple[str, Path], Used] = field(default_factory=dict)
    _including: list[Path] = field(default_factory=list)
    _needs_copies_on_path: bool = False

    @property
    def _folder(self) -> str:
        return f"{COPIES_FOLDER}/{self.dag_id}"

    @property
    def _entries(self) -> list[Text]:
        return [self.base_path, *self.search_path] if self.base_path else self.search_path

    def _local(self, entry: Text) -> Path:
        return absolute(self.places.spec.parent / entry.text)

    def emitted_search_path(self) -> list[Value]:
        """What was found through a relative entry is among the copies, so their folder stands for it."""
        first, rest = self._entries[: bool(self.base_path)], self.search_path
        relative = any(not _is_absolute(entry) for entry in self._entries)
        ours: list[Value] = [BesideDag(self._folder)] if self._needs_copies_on_path or relative else []
        return [*filter(_is_absolute, first), *ours, *filter(_is_absolute, rest)]

    def find(self, name: str, beside: Path) -> Path | None:
        return next(
            (path for folder in self._folders(beside) if self.files.is_file(path := absolute(folder / name))), None
        )

    def _folders(self, beside: Path) -> list[Path]:
        places = self.places
        near = [beside, places.spec.parent, *([places.project] if places.project else []), places.output]
        return list(dict.fromkeys([*near, *map(self._local, self._entries)]))

    def _locate(self, name: str, span: Span, beside: Path) -> Path | None:
        path = self.find(name, beside)
        if not self._may_read(path or absolute(beside / name), name):
            message = f"{quoted(name)} leads out of the project"
            self.report.add(INVALID_FILE_NAME, span, message, "move the file into the project")
            return None
        if path is None:
            self._report_missing(name, span, beside)
        return path

    def text_of(self, name: str, span: Span, beside: Path) -> str | None:
        path = self._locate(name, span, beside)
        file = path and self.files.read(path, self.report, span)
        return file.text.replace("\r\n", "\n") if file else None

    def use(self, name: str, span: Span, beside: Path, argument: str) -> Used:
        path = self._locate(name, span, beside)
        if path is None:
            return Used(name)
        if len(self._including) > DEEPEST_INCLUDE:
            raise TooLarge(span, f"files include each other more than {DEEPEST_INCLUDE} deep")
        if path in self._including:
            self.report.add(INVALID_FILE_NAME, span, f"{quoted(name)} includes itself", "remove this include")
        elif used := self._used.get((name, path)):
            return used
        elif file := self.files.read(path, self.report, span):
            self._including.append(path)
            text, templates = self.follow(Template(file.text, file.whole, argument, in_file=True), beside)
            self._including.pop()
            self._used[name, path] = Used(self._place(name, path, text), templates)
            self.sources[self._used[name, path].name] = file
            return self._used[name, path]
        return Used(name)

    def follow(self, template: Template, beside: Path) -> tuple[str, tuple[Template, ...]]:
        """Places what a template includes. Returns its text for Airflow, and every template involved."""
        text, templates = template.text, {id(template): template}
        for include in jinja.includes(text):
            span = template.place(include.line, include.names[0] if include.names else "{%")
            found = next((name for name in include.names if self.find(name, beside)), None)
            if not include.names:
                message = "this file's name is not known until the task runs, so it cannot be checked or deployed"
                self.report.add(INVALID_FILE_NAME, span, message, "choose between fixed names with `{% if %}`")
            elif any(name.startswith("/") for name in include.names):
                self.report.add(INVALID_FILE_NAME, span, "Airflow cannot include an absolute path", "make it relative")
            elif found or not include.optional:
                name = found or include.names[0]
                used = self.use(name, span, beside, template.argument)
                text = jinja.rename_include(text, name, used.name)
                templates |= {id(each): each for each in used.templates}
        return text, tuple(templates.values())

    def _may_read(self, path: Path, name: str) -> bool:
        return self._is_trusted(path) or self._is_on_named_path(path, name)

    def _is_trusted(self, path: Path) -> bool:
        return any(self.files.real(path).is_relative_to(self.files.real(root)) for root in self.places.trusted)

    def _is_on_named_path(self, path: Path, name: str) -> bool:
        folders = (Path(entry.text) for entry in self._entries if _is_absolute(entry))
        return ".." not in name.split("/") and any(
            self.files.real(path) == self.files.real(folder) / name for folder in folders
        )

    def _place(self, name: str, path: Path, text: str) -> str:
        plain = posixpath.normpath(name)
        free = not plain.startswith("../") and self._owners.get(plain, path) == path
        if free and self.files.read_bytes(path) == text.encode():
            in_output = path == self.places.output / plain and self.files.real(path).is_relative_to(
                self.files.real(self.places.output)
            )
            if in_output or not self._is_trusted(path):
                self._owners[plain] = path
                return plain
        copy = re.sub(r"^(\.\./)+", "", plain) + (".txt" if plain.endswith(_PARSED_BY_AIRFLOW) else "")
        unique, number = copy, 1
        while (
            self._owners.setdefault(unique, path) != path or self.copies.get(f"{self._folder}/{unique}", text) != text
        ):
            unique = f"{(number := number + 1)}/{copy}"
        self.copies[f"{self._folder}/{unique}"] = text
        if unique != plain or self._may_be_shadowed(plain, path):
            return f"{self._folder}/{unique}"
        self._needs_copies_on_path = True
        return plain

    def _may_be_shadowed(self, name: str, path: Path) -> bool:
        if self.files.is_file(self.places.output / name):
            return True
        if self.base_path is None or not _is_absolute(self.base_path):
            return False
        base = Path(self.base_path.text)
        return base != Path(COMPOSER_DAGS) or (base / name != path and self.files.is_file(base / name))

    def _report_missing(self, name: str, span: Span, beside: Path) -> None:
        folders = self._folders(beside)
        named = [entry for entry in self._entries if entry.span.is_written and _is_absolute(entry)]
        if absent := [entry.text for entry in named if not self.files.is_folder(Path(entry.text))]:
            advice = f"make sure that it is in {listed(absent)} where Airflow runs"
            self.report.add(
                MISSING_FILE, span, f"{quoted(name)} is not on this machine", advice, severity=Severity.WARNING
            )
            return
        parent = posixpath.dirname(name)
        siblings = [posixpath.join(parent, each) for folder in folders for each in self.files.names_in(folder / parent)]
        meant = closest(
            name, [each for each in siblings if Path(each).suffix.lower() == Path(name).suffix.lower()], 0.8
        )
        searched = listed(shown_path(folder) for folder in folders if folder != Path(COMPOSER_DAGS))
        advice = (
            f"did you mean `{meant}`?"
            if meant
            else f"put it under {searched}; if it is not a file, write `{{$literal: ...}}`"
        )
        self.report.add(MISSING_FILE, span, f"there is no file {quoted(name)}", advice, suggestion=meant)


def _is_absolute(entry: Text) -> bool:
    return entry.text.startswith("/")
