"""One spec through every stage."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dagsmith.build.dag import build_dag
from dagsmith.build.template_files import Places
from dagsmith.checks import check_dag
from dagsmith.diagnostics import Report, SourceFile, Span
from dagsmith.diagnostics.secrets import SECRET_IN_SPEC, find_secrets, secrets_in
from dagsmith.driver.silencing import check_comments
from dagsmith.driver.workspace import Workspace
from dagsmith.expand.spec import expand_spec
from dagsmith.model.dag import Dag
from dagsmith.registry.registry_file import CLASSES_KEY, LABELS_KEY
from dagsmith.source.limits import TooLarge
from dagsmith.source.nodes import Mapping, Node, Scalar, Sequence
from dagsmith.source.parse import parse, without_anchors
from dagsmith.source.shapes import as_mapping

_SECRET_ADVICE = "keep it in an Airflow connection or variable, and read it as in `{{ conn.name.password }}`"


@dataclass(eq=False)
class CompiledSpec:
    path: Path
    workspace: Workspace
    report: Report = field(default_factory=Report)
    text: str = ""
    expanded: list[Mapping] = field(default_factory=list)
    dags: list[Dag] = field(default_factory=list)  # with placeholders, unless the spec is sound
    secrets: set[str] = field(default_factory=set)

    @property
    def places(self) -> Places:
        return Places(self.path, self.workspace.output_dir, self.workspace.project.root)

    @property
    def sound(self) -> bool:
        return not (self.report.failed or self.workspace.report.failed)


def compile_spec(path: Path, workspace: Workspace) -> CompiledSpec | None:
    """None for a registry that lies among the specs."""
    spec = CompiledSpec(path, workspace)
    file = None if workspace.report.failed else workspace.files.read(path, spec.report)
    if file is None:
        return spec
    spec.text = file.text
    root = as_mapping(parse(file, spec.report), "a spec", spec.report)
    if root.entries and root.entries.keys() <= {CLASSES_KEY, LABELS_KEY}:
        return None
    around = workspace.surroundings(path, spec.report)
    try:
        if around and (root.entries or not spec.report.failed):
            spec.expanded = expand_spec(without_anchors(root), around, spec.report)
        for expanded in spec.expanded:
            spec.dags.append(
                build_dag(expanded, spec.places, workspace.registry, workspace.files, spec.report)
            )
            check_dag(spec.dags[-1], spec.report)
    except TooLarge as problem:
        problem.report_to(spec.report)
    _check_texts(
        spec,
        file,
        is_self_contained="${" not in file.text
        and workspace.project.root is None
        and not (around and around.weaker[1:]),
    )
    return spec


def _check_texts(spec: CompiledSpec, file: SourceFile, *, is_self_contained: bool) -> None:
    """Looks for secrets and silencing comments in every file that the spec draws on."""
    files = {
        id(each): each for each in (file, *(source for dag in spec.dags for source in dag.sources.values()))
    }
    assembled = []
    for key, scalar in (
        () if is_self_contained else (pair for each in spec.expanded for pair in _scalars(each, ""))
    ):
        files.setdefault(id(scalar.span.file), scalar.span.file)
        if "${" in scalar.span.text:
            assembled += [(secret, scalar.span) for secret in secrets_in(f"{key}: {scalar.text}")]
    for each in files.values():
        check_comments(each, spec.report)
        for start, end in find_secrets(each.text):
            spec.secrets.add(each.text[start:end])
            spec.report.add(
                SECRET_IN_SPEC, Span(each, start, end), "this looks like a secret", _SECRET_ADVICE
            )
    for secret, span in assembled:
        if secret not in spec.secrets:
            spec.secrets.add(secret)
            spec.report.add(
                SECRET_IN_SPEC, span, "with its references replaced, this looks like a secret", _SECRET_ADVICE
            )


def _scalars(node: Node, key: str) -> Iterator[tuple[str, Scalar]]:
    if isinstance(node, Scalar):
        yield key, node
    elif isinstance(node, Sequence):
        for item in node.items:
            yield from _scalars(item, "item")
    elif isinstance(node, Mapping):
        for name, entry in node.entries.items():
            yield from _scalars(entry.value, name)
