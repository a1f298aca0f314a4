"""One spec through every stage."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field

from dagsmith.build.dag import build_dag
from dagsmith.build.template_files import Places
from dagsmith.checks import check_dag
from dagsmith.diagnostics import Report, SourceFile, Span
from dagsmith.diagnostics.secrets import SECRET_IN_SPEC, find_secrets, secrets_in
from dagsmith.driver.silencing import check_comments
from dagsmith.driver.workspace import Workspace
from dagsmith.expand.inherited import check_inherited
from dagsmith.expand.spec import Surroundings, expand_spec
from dagsmith.model.dag import Dag
from dagsmith.model.summary import Summary
from dagsmith.registry.registry_file import CLASSES_KEY, LABELS_KEY
from dagsmith.source.limits import check_edge_count, check_rendered, within_limits
from dagsmith.source.nodes import Mapping, Node, Scalar, Sequence
from dagsmith.source.parse import parse, without_anchors
from dagsmith.source.shapes import as_mapping

if TYPE_CHECKING:
    from dagsmith.emit.plan import Product

_SECONDS_IN_TURNS = 0.5  # several times what a chunk of ordinary specs takes
_SECRET_ADVICE = "keep it in an Airflow connection or variable, and read it as in `{{ conn.name.password }}`"


class Keep(Enum):
    """What is left of a spec once it is compiled. Without its models, a thousand specs take little memory."""

    MODELS = auto()
    CODE = auto()
    FINDINGS = auto()


class Digest(NamedTuple):
    """A compiled spec without its models, as it passes between processes."""

    report: Report
    text: str
    secrets: set[str]
    summaries: list[Summary]
    products: "list[Product]"


class CompiledSpec(Struct, eq=False):
    path: Path
    workspace: Workspace
    report: Report = field(default_factory=Report)
    text: str = ""
    secrets: set[str] = field(default_factory=set)
    summaries: list[Summary] = field(default_factory=list)
    products: "list[Product]" = field(default_factory=list)  # unformatted; only with Keep.CODE
    expanded: list[Mapping] = field(default_factory=list)
    dags: list[Dag] = field(default_factory=list)  # with placeholders, unless the spec is sound
    is_registry: bool = False  # and so no spec after all

    @classmethod
    def of(cls, digest: Digest, path: Path, workspace: Workspace) -> "CompiledSpec":
        return cls(path, workspace, *digest)

    def digest(self) -> Digest:
        return Digest(self.report, self.text, self.secrets, self.summaries, self.products)

    def emitted(self) -> "list[Product]":
        from dagsmith.emit.module import emit  # `validate` never needs the emitter
        from dagsmith.emit.plan import Product

        owner = (self.workspace.environment.name, self.workspace.project.name)
        texts = ((dag, {f"{dag.id}.py": emit(dag, _source_name(self.places)), **dag.files}) for dag in self.dags)
        return [
            Product(self.path, dag.id, dag.span, {path: text.encode() for path, text in files.items()}, *owner)
            for dag, files in texts
        ]

    @property
    def places(self) -> Places:
        return Places(self.path, self.workspace.output_dir, self.workspace.project.root)

    @property
    def sound(self) -> bool:
        return not (self.report.failed or self.workspace.report.failed)


def _source_name(places: Places) -> str:
    """The spec's path from a root that is the same on every machine and from every working folder."""
    parts = places.spec.parts
    for root in [places.project.parts] if places.project else (places.output.parts[:-1], places.output.parts[:-2]):
        if len(root) > 1 and parts[: len(root)] == root:
            return "/".join(parts[len(root) :])
    return places.spec.name


def compile_spec(path: Path, workspace: Workspace, keep: Keep = Keep.MODELS) -> CompiledSpec | None:
    """None for a registry that lies among the specs."""
    return compile_together([CompiledSpec(path, workspace)], keep)[0]


def compile_together(
    specs: list[CompiledSpec], keep: Keep, is_wanted: Callable[[], bool] = lambda: True
) -> list[CompiledSpec | None]:
    """Each stage for all of them before the next: its code then stays in the processor's caches.

    Specs that take long are large, and would fill the memory together. So those are finished one by one.
    """
    unfinished = deque(_stages(spec, keep) for spec in specs)
    last_turn = time.monotonic() + _SECONDS_IN_TURNS
    while unfinished:
        for _ in unfinished[0]:
            if not is_wanted():
                return []
            if time.monotonic() < last_turn:
                unfinished.rotate(-1)
                break
        else:
            unfinished.popleft()
    return [None if spec.is_registry else spec for spec in specs]


def _stages(spec: CompiledSpec, keep: Keep) -> Iterator[None]:
    """Fills in the spec, and pauses after each stage."""
    workspace = spec.workspace
    file = None if workspace.report.failed else workspace.files.read(spec.path, spec.report)
    if file is None:
        return
    spec.text = file.text
    yield
    root = as_mapping(parse(file, spec.report), "a spec", spec.report)
    if root.entries and root.entries.keys() <= {CLASSES_KEY, LABELS_KEY}:
        spec.is_registry = True
        return
    yield
    around = workspace.surroundings(spec.path, spec.report)
    if around and (root.entries or not spec.report.failed):
        with within_limits(spec.report) as bounded:
            yield from _build(spec, without_anchors(root), around, bounded)
    stands_alone = workspace.project.root is None and not (around and around.weaker[1:])
    _check_texts(spec, file, is_self_contained=stands_alone and "${" not in file.text)
    spec.summaries = [Summary.of(dag) for dag in spec.dags if dag.id]
    yield
    if keep is Keep.CODE and spec.sound:
        spec.products = spec.emitted()
    if keep is not Keep.MODELS:
        spec.expanded, spec.dags = [], []


def _build(spec: CompiledSpec, root: Mapping, around: Surroundings, report: Report) -> Iterator[None]:
    spec.expanded = expand_spec(root, around, report)
    check_inherited(spec.expanded)
    yield
    edges = rendered = 0
    for expanded in spec.expanded:
        dag = build_dag(expanded, spec.places, spec.workspace.registry, spec.workspace.files, report)
        check_edge_count(edges := edges + len(dag.graph.edges), dag.span)
        rendered += sum(len(each.text) for task in dag.tasks.values() for each in task.templates)
        check_rendered(rendered, dag.span)
        spec.dags.append(dag)
        yield
        check_dag(dag, report)
        yield


def _check_texts(spec: CompiledSpec, file: SourceFile, *, is_self_contained: bool) -> None:
    """Looks for secrets and silencing comments in every file that the spec draws on."""
    scalars = [] if is_self_contained else [pair for each in spec.expanded for pair in _scalars(each, "")]
    included = (source for dag in spec.dags for source in dag.sources.values())
    files = {id(each): each for each in (file, *included, *(scalar.span.file for _, scalar in scalars))}
    for each in files.values():
        check_comments(each, spec.report)
        for start, end in find_secrets(each.text):
            _report_secret(spec, each.text[start:end], Span(each, start, end), "this")
    for key, scalar in scalars:
        for secret in _brought_in(key, scalar) - spec.secrets if "${" in scalar.span.text else ():
            _report_secret(spec, secret, scalar.span, "with its references replaced, this")


def _brought_in(key: str, scalar: Scalar) -> set[str]:
    """The secrets that its references make, or fetch from the project's variables or from `--var`."""
    fetched = (secret for note in scalar.span.via if note.source for secret in secrets_in(note.span.file.text))
    return secrets_in(f"{key}: {scalar.text}") | {each for each in fetched if each in scalar.text}


def _report_secret(spec: CompiledSpec, secret: str, span: Span, subject: str) -> None:
    spec.secrets.add(secret)
    spec.report.add(SECRET_IN_SPEC, span, f"{subject} looks like a secret", _SECRET_ADVICE)


def _scalars(node: Node, key: str) -> Iterator[tuple[str, Scalar]]:
    if isinstance(node, Scalar):
        yield key, node
    elif isinstance(node, Sequence):
        for item in node.items:
            yield from _scalars(item, "item")
    elif isinstance(node, Mapping):
        for name, entry in node.entries.items():
            yield from _scalars(entry.value, name)
