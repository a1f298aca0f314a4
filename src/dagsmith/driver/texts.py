"""Checks the text of every file that a spec uses, for secrets and for the comments that silence a rule."""

from collections.abc import Iterable, Iterator

from dagsmith.diagnostics import Report, SourceFile, Span
from dagsmith.diagnostics.credentials import (
    Leaf,
    Tree,
    credentials_in_tree,
    find_credentials,
    names_used_as_credentials,
)
from dagsmith.diagnostics.secrets import SECRET_IN_SPEC, find_secrets, secrets_among, secrets_in
from dagsmith.driver.rules import check_comments
from dagsmith.model.dag import Dag
from dagsmith.model.values import parts
from dagsmith.syntax.nodes import Mapping, Node, Scalar, Sequence, descendants

_SECRET_ADVICE = "keep it in an Airflow connection or variable, and read it as in `{{ conn.name.password }}`"
_PARAM_ADVICE = (
    "a param's default is not rendered, so remove this param; keep the secret in an Airflow connection, "
    "and have the task that needs it read it from there"
)


def check_texts(
    file: SourceFile, expanded: list[Mapping], data: list[Node], dags: list[Dag], report: Report
) -> set[str]:
    """Report each secret and each faulty comment, and return the secrets. `data` is that of the data files."""
    secrets: set[str] = set()

    def warn(span: Span, subject: str = "this") -> None:
        advice = _PARAM_ADVICE if _is_in_a_param(span, dags) else _SECRET_ADVICE
        report.add(SECRET_IN_SPEC, span, f"{subject} looks like a secret", advice)

    scalars = [node for each in expanded for node in descendants(each) if isinstance(node, Scalar)]
    included = (source for dag in dags for source in dag.sources.values())
    files = {id(each): each for each in (file, *included, *(node.span.file for node in (*scalars, *data)))}.values()
    for each in files:
        check_comments(each, report)
        secrets |= secrets_in(each.text)
        for start, end in find_secrets(each.text):
            warn(Span(each, start, end))

    # A secret that no single file shows, because its name is in one place and its value in another.
    names = frozenset[str]().union(*(names_used_as_credentials(each.text) for each in files))
    placed = (leaf for each in (*data, *expanded) for leaf in credentials_in_tree(_as_tree(each), names))
    filled_in = (scalar for scalar in scalars if scalar.span.via and "${" in scalar.span.text)
    for text, span in (*placed, *(leaf for scalar in filled_in for leaf in _brought_in(scalar))):
        if text not in secrets:
            secrets.add(text)
            warn(span, "with its references replaced, this" if "${" in span.text else "this")

    # Such a variable's values for the other environments may share a line with the one in use.
    sources = {each.file for each in _sources(scalar.span for scalar in scalars)} if names else ()
    return secrets | {leaf.text for each in {*files, *sources} if names for leaf in find_credentials(each.text, names)}


def _is_in_a_param(span: Span, dags: list[Dag]) -> bool:
    of_tasks = (each for dag in dags for task in dag.tasks.values() for each in task.every("params"))
    declared = (*filter(None, (dag.arguments.get("params") for dag in dags)), *of_tasks)
    places = (part.span for each in declared for part in parts(each))
    return any(each.start <= span.start < each.end and each.file == span.file for each in places)


def _brought_in(scalar: Scalar) -> Iterator[Leaf]:
    """Yield the secrets that the scalar's `${...}` references bring in, from variables or from `--var`."""
    found = secrets_in(scalar.text)
    for source in _sources([scalar.span]):
        is_given = not source.file.path.is_absolute()  # on the command line, as NAME=VALUE
        name = source.file.text[: source.start].removesuffix("=") if is_given else ""
        there = secrets_among({name: source.text}) if is_given else secrets_in(source.file.text)
        found |= {each for each in there if each in scalar.text}
    return (Leaf(each, scalar.span) for each in sorted(found))


def _sources(spans: Iterable[Span]) -> Iterator[Span]:
    """Yield the places where the values of their references were typed, through any number of variables."""
    waiting, seen = list(spans), set()
    while waiting:
        for note in waiting.pop().via:
            if note.source and id(note.span) not in seen:
                seen.add(id(note.span))
                waiting.append(note.span)
                yield note.span


def _as_tree(node: Node) -> Tree:
    if isinstance(node, Mapping):
        return {name: _as_tree(each.value) for name, each in node.entries.items()}
    if isinstance(node, Sequence):
        return list(map(_as_tree, node.items))
    return Leaf(node.text, node.span) if isinstance(node, Scalar) else []
