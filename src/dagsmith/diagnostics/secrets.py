"""Finding what looks like a credential, and keeping it out of all that is shown."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache

from dagsmith.diagnostics import rule
from dagsmith.diagnostics.diagnostic import Diagnostic
from dagsmith.diagnostics.span import Note, SourceFile, Span

SECRET_IN_SPEC = rule.warning(
    "secret-in-spec",
    """A credential in a spec ends up in version control, in the generated file and in Airflow's code view. DagSmith
    masks what it recognises in diagnostics and previews; only `resolve` and the generated file hold it.""",
    bad="tasks: [{task_id: sync, operator: BashOperator, bash_command: sync --password example-only}]",
    good='tasks: [{task_id: sync, operator: BashOperator, bash_command: "sync --password {{ conn.shop.password }}"}]',
)

MASK = "********"

_CLUE = re.compile(
    r"passw|pwd|secret|token|key|bearer|basic|://|akia|asia|gh[pousr]_|github_pat|xox|aiza|sk[-_]|eyj"
)
_NAME = r"(?:passw(?:or)?d|pwd|secret|token|(?:api|access|secret|private|account)[_-]?key)(?:__VAR)?"
_VALUE = r"""(?:"(?P<a>(?:[^"\\\n]|\\.)+)"|'(?P<b>(?:[^'\n]|'')+)'|(?P<c>%s))"""
_ONE_WORD = r"""[^\s"'&;,}\]\\]+"""
_TO_THE_END = r"""[^\s"'](?:(?! #|, *[\w"'$-]+: |[}\]]+\s*(?:,|$| #))[^\r\n])*(?<![\s,])"""
_SHAPES = (
    r"\w://[^\s/:@'\"]*:(?P<a>[^\s/'\"]+)@",
    r"\b(?P<a>(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[a-z]-[\w-]{10,}|AIza[\w-]{35})",
    r"\b(?P<a>sk[-_](?:live_|proj-|ant-)[\w-]{16,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})",
    r"hooks\.slack\.com/services/(?P<a>[\w/]{20,})",
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(?P<a>.+?)(?:-----END|\Z)",
    r"""(?i)(?:\bbearer|authorization\W{1,4}(?:basic|token)) +(?P<a>(?=\S*[\d=_-])[\w.~+/=-]{8,})""",
    rf"""(?im){_NAME}["']? *:[ \t]+(?:[|>][-+]?\s+|&[\w-]+ +)?""" + _VALUE % _TO_THE_END,
    rf"""(?i)(?:{_NAME}=\\?|--[a-z-]{{0,20}}{_NAME} +(?!-))""" + _VALUE % _ONE_WORD,
    r"(?i)(?:password|identified by) +(?:= *)?'(?P<a>[^'\n]+)'",
)
_STAND_IN = re.compile(
    r"[$&*<\[{/~`#|>]|projects/|.*\{[{%]|.*\$[{(]|(?:true|false|null|none|yes|no)$", re.IGNORECASE
)
# A page's token is no credential, and a Kubernetes Secret's `secret` is only its name.
_HARMLESS_NAME = re.compile(r"(?:page|next|request|idempotency|client|start|continuation)_?$", re.IGNORECASE)
_SHORTEST_TO_REPLACE = 4


@cache
def _shapes() -> list[re.Pattern[str]]:
    return [re.compile(shape) for shape in _SHAPES]


def find_secrets(text: str) -> list[tuple[int, int]]:
    """The start and end of each, in order."""
    if not _CLUE.search(text.lower()):
        return []
    found = {
        each.span(each.lastgroup or 0)
        for shape in _shapes()
        for each in shape.finditer(text)
        if _is_secret(each)
    }
    return _merged(found)


def _is_secret(found: re.Match[str]) -> bool:
    text, start, said = found.string, found.start(), found[0].lower()
    if _STAND_IN.match(found[found.lastgroup or 0]):
        return False
    if said.startswith("token") and _HARMLESS_NAME.search(text[max(0, start - 20) : start]):
        return False
    is_bare_secret = re.match(r"secret\W", said) and not re.search(r"\w$", text[max(0, start - 1) : start])
    return not (
        is_bare_secret and re.search("deploy_type|secret\\.Secret", text[max(0, start - 300) : start + 300])
    )


def secrets_in(text: str) -> set[str]:
    return {text[start:end] for start, end in find_secrets(text)}


def mask(text: str, known: Collection[str] = ()) -> str:
    """For any text that is shown: hides what looks like a secret in it, and the secrets found elsewhere."""
    for start, end in reversed(_places(text, known)):
        text = text[:start] + MASK + text[end:]
    return text


def _places(text: str, known: Collection[str], *, detect: bool = True) -> list[tuple[int, int]]:
    places = find_secrets(text) if detect else []
    for secret in _pieces(known):
        places += (found.span() for found in re.finditer(re.escape(secret), text))
    return _merged(places)


def _merged(places: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(places):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _pieces(secrets: Iterable[str]) -> Iterator[str]:
    return (
        line
        for each in secrets
        for line in map(str.strip, each.splitlines())
        if len(line) >= _SHORTEST_TO_REPLACE
    )


def masked(diagnostics: Iterable[Diagnostic], known: Collection[str]) -> list[Diagnostic]:
    """Their messages and source lines without secrets. Offsets stay as they were."""

    @cache
    def hidden(file: SourceFile) -> SourceFile:
        text = file.text
        for start, end in _places(text, known):
            text = text[:start] + re.sub(r"[^\r\n]", "*", text[start:end]) + text[end:]
        return file if text == file.text else SourceFile(file.path, text)

    def without(span: Span) -> Span:
        return span._replace(file=hidden(span.file), via=())

    def clean(each: Diagnostic) -> Diagnostic:
        spans = [span for span in (each.span, *(note.span for note in each.notes)) if span]
        touched = [span for span in spans if without(span).text != span.text]
        if not touched and not known and all(hidden(span.file) is span.file for span in spans):
            return each
        secrets = {*known, *(secret for span in touched for secret in secrets_in(span.file.text))}
        quotes_it = touched and each.rule is not SECRET_IN_SPEC
        message, help = (
            _scrubbed(text, secrets) if quotes_it else text for text in (each.message, each.help)
        )
        notes = tuple(Note(note.label, without(note.span)) for note in each.notes)
        span = without(each.span) if each.span else None
        return replace(
            each, message=message, help=help, span=span, notes=notes, fix=None if touched else each.fix
        )

    return list(map(clean, diagnostics))


def _scrubbed(text: str, secrets: Collection[str]) -> str:
    """A message may quote a value cut short or respelt, so any quotation that resembles a secret goes whole."""
    folded = [secret.lower() for secret in secrets]

    def quotation(found: re.Match[str]) -> str:
        inside = found[0][1:-1].lower()
        runs = {
            inside[at : at + _SHORTEST_TO_REPLACE]
            for at in range(max(1, len(inside) - _SHORTEST_TO_REPLACE + 1))
        }
        resembles = any(
            secret in inside or any(len(run) > 2 and run in secret for run in runs) for secret in folded
        )
        return f"`{MASK}`" if resembles else found[0]

    text = re.sub(r"`[^`]+`|'[^']+'", quotation, text)
    for start, end in reversed(_places(text, secrets, detect=False)):
        text = text[:start] + MASK + text[end:]
    return text
