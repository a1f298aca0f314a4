"""Finding what looks like a credential, and keeping it out of all that is shown."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, lru_cache, partial

from msgspec.structs import replace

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

_NAME = r"(?:passw(?:or)?d|passphrase|_pass|pwd|secret|token|(?:api|access|secret|private|account)[_-]?key)(?:__VAR)?"
_NAME_CLUES = ("pass", "pwd", "secret", "token", "_key", "-key", "ikey", "skey", "tkey", "ekey")
# A quote that is never closed is a syntax error, whose message shows the line.
_VALUE = r"""(?:"(?P<a>(?:[^"\\\r\n]|\\.)+)(?:"|(?<!\s)\r?$)|'(?P<b>(?:[^'\r\n]|'')+)(?:'|\r?$)|(?P<c>%s))"""
_ONE_WORD = r"""[^\s"'&;,}\]\\]+"""
_TO_THE_END = r"""[^\s"'](?:(?! #|, *[\w"'$-]+: |[}\]]{1,9}\s{0,9}(?:,|$| #))[^\r\n])*(?<![\s,])"""
# Each is tried only on a text that holds one of its clues. Every repeat that can start anew inside itself has a bound.
_SHAPES = {
    r"://(?<=\w://)[^\s/:@'\"]*:(?P<a>[^\s/'\"]+)@": ("@",),
    r"\b(?P<a>(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35})": ("akia", "asia", "aiza"),
    r"\b(?P<a>(?:gh[pousr]|github_pat)_\w{30,})": ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat"),
    r"\b(?P<a>xox[a-z]-[\w-]{10,}|sk[-_](?:live_|proj-|ant-)[\w-]{16,})": ("xox", "live_", "sk-"),
    r"(?<![\w-])(?P<a>eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})": ("eyj",),
    r"hooks\.slack\.com/services/(?P<a>[\w/]{20,})": ("hooks.slack",),
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(?P<a>.+?)(?:-----END|\Z)": ("-----begin",),
    r"(?i)(?:\bbearer|authorization\W{1,4}(?:basic|token)) +(?P<a>(?=\S*[\d=_-])[\w.~+/=-]{8,})": (
        "bearer",
        "authorization",
    ),
    rf"""(?im){_NAME}["']? *:[ \t]+(?:[|>][-+]?\s+|&[\w-]+ +)?""" + _VALUE % _TO_THE_END: _NAME_CLUES,
    rf"""(?i){_NAME}":"(?P<a>(?:[^"\\\r\n]|\\.){{1,999}})"(?=[,}}])""": _NAME_CLUES,  # JSON without spaces
    rf"""(?im)(?:{_NAME}=\\?|--[a-z-]{{0,20}}{_NAME} +(?!-))""" + _VALUE % _ONE_WORD: _NAME_CLUES,
    r"(?i)(?:password|identified by) +(?:= *)?'(?P<a>[^'\n]+)'": ("password", "identified"),
    r"""\bcurl\b.{0,300}? (?:-u|--user) ["']?[\w.@-]{1,99}:(?P<a>[^\s"']+)""": ("curl",),
    r"""\b(?:mysql\w{0,5} (?:[^&|;\n]{0,200}? )?-p|sshpass -p ?)["']?(?P<a>[^\s"']+)""": ("mysql", "sshpass"),
    r"(?i)[?&](?:sig|x-(?:amz|goog)-signature)=(?P<a>[\w%+/=]{16,})": ("sig",),
}
_CLUES = {clue for clues in _SHAPES.values() for clue in clues}
_STAND_IN = re.compile(
    r"[$&*<\[{/~`#|>]|%[s(]|projects/|.*\{[{%]|.*\$[{(]|(?:true|false|null|none|yes|no|\d{1,3})$", re.IGNORECASE
)
# A page's token is no credential, and a Kubernetes Secret's `secret` is only its name.
_HARMLESS_NAME = re.compile(r"(?:page|next|request|idempotency|client|start|continuation)_?$", re.IGNORECASE)
_NAMES_A_SECRET = re.compile(r"deploy_type|secret\.Secret|gcloud |image_?pull", re.IGNORECASE)
_SHORTEST_TO_REPLACE = 4


@lru_cache(maxsize=256)
def find_secrets(text: str) -> list[tuple[int, int]]:
    """The start and end of each, in order."""
    words = " ".join(set(text.lower().split()))  # a spec repeats most of its words
    present = {clue for clue in _CLUES if clue in words}
    shapes = (shape for shape, clues in _SHAPES.items() if not present.isdisjoint(clues))
    found = (each for shape in shapes for each in re.finditer(shape, text) if _is_secret(each))
    return _merged(each.span(each.lastgroup or 0) for each in found)


def _is_secret(found: re.Match[str]) -> bool:
    text, start, said = found.string, found.start(), found[0].lower()
    value, before = found[found.lastgroup or 0], text[max(0, start - 20) : start]
    if _STAND_IN.match(value) or (said.startswith("token") and _HARMLESS_NAME.search(before)):
        return False
    if re.search(r"[a-z] $", before) and re.match(r"\w+: [a-z]+( |$)", said):  # prose: "the token: daily"
        return False
    if said.startswith("_pass") and value.isalpha():  # `first_pass: orders`
        return False
    is_bare_secret = re.match(r"(--)?secret\W", said) and not re.search(r"\w$(?<!pull_)", before)
    return not (is_bare_secret and _NAMES_A_SECRET.search(text[max(0, start - 300) : start + 300]))


def secrets_in(text: str) -> set[str]:
    return {text[start:end] for start, end in find_secrets(text)}


def mask(text: str, known: Collection[str] = ()) -> str:
    """For any text that is shown: hides what looks like a secret in it, and the secrets found elsewhere."""
    return _replaced(text, _places(text, known), lambda _secret: MASK)


def blanked(text: str, known: Collection[str]) -> str:
    """As `mask`, but every offset and line stays where it was."""
    return _replaced(text, _places(text, known), lambda secret: re.sub(r"[^\r\n]", "*", secret))


def scrubbed(message: str, secrets: Collection[str], *, loosely: bool) -> str:
    """A message about a secret may quote it cut short or respelt: `loosely` hides every quotation like one."""

    def quotation(found: re.Match[str]) -> str:
        return f"`{MASK}`" if _resembles(found[0][1:-1].lower(), frozenset(secrets)) else found[0]

    message = re.sub(r"`[^`]+`|'[^']+'", quotation, message) if loosely else message
    return _replaced(message, _places(message, secrets, detect=False), lambda _secret: MASK)


def _resembles(quotation: str, secrets: frozenset[str]) -> bool:
    together, short = _folded(secrets)
    starts = range(max(1, len(quotation) - _SHORTEST_TO_REPLACE + 1))
    runs = (quotation[at : at + _SHORTEST_TO_REPLACE] for at in starts)
    return any(each in quotation for each in short) or any(len(run) > 2 and run in together for run in runs)


@lru_cache(maxsize=8)
def _folded(secrets: frozenset[str]) -> tuple[str, list[str]]:
    """In lower case: all of them as one text, and those too short to hold a run."""
    folded = [each.lower() for each in secrets]
    return "\0".join(folded), [each for each in folded if len(each) < _SHORTEST_TO_REPLACE]


def _replaced(text: str, places: Iterable[tuple[int, int]], cover: Callable[[str], str]) -> str:
    parts, done = [], 0
    for start, end in places:
        parts += [text[done:start], cover(text[start:end])]
        done = end
    return "".join([*parts, text[done:]])


def _places(text: str, known: Collection[str], *, detect: bool = True) -> list[tuple[int, int]]:
    places = list(find_secrets(text)) if detect else []
    pieces, lengths, likely = _index(frozenset(known))
    for found in re.finditer(likely, text) if pieces else ():  # one pass, however many secrets there are
        at = found.start()
        for length in lengths.get(text[at : at + _SHORTEST_TO_REPLACE], ()):
            if (piece := text[at : at + length]) in pieces:
                places.append((at, at + len(piece)))
    return _merged(places)


@lru_cache(maxsize=8)
def _index(secrets: frozenset[str]) -> tuple[set[str], dict[str, set[int]], str]:
    """Their pieces, the lengths that each start may have, and a pattern for where one may start."""
    pieces, lengths = set(_pieces(secrets)), defaultdict(set)
    for piece in pieces:
        lengths[piece[:_SHORTEST_TO_REPLACE]].add(len(piece))
    letters = [f"[{re.escape(''.join(set(column)))}]" for column in zip(*lengths, strict=True)]
    return pieces, lengths, f"{''.join(letters[:1])}(?={''.join(letters[1:])})"


def _merged(places: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(places):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _pieces(secrets: Iterable[str]) -> Iterator[str]:
    return (line for each in secrets for line in map(str.strip, each.splitlines()) if len(line) >= _SHORTEST_TO_REPLACE)


def masked(diagnostics: Iterable[Diagnostic], known: Collection[str]) -> list[Diagnostic]:
    """Their messages and source lines without secrets. Offsets stay as they were."""

    @cache
    def hidden(file: SourceFile) -> SourceFile:
        text = blanked(file.text, known)
        return file if text == file.text else SourceFile(file.path, text)

    @cache
    def secrets_of(files: frozenset[SourceFile]) -> frozenset[str]:
        return frozenset(known).union(*(secrets_in(file.text) for file in files))

    return [_masked(each, hidden, secrets_of) for each in diagnostics]


def _masked(
    each: Diagnostic,
    hidden: Callable[[SourceFile], SourceFile],
    secrets_of: Callable[[frozenset[SourceFile]], frozenset[str]],
) -> Diagnostic:
    def without(span: Span) -> Span:
        return replace(span, file=hidden(span.file), via=())

    spans = [span for span in (each.span, *(note.span for note in each.notes)) if span]
    changed = [span for span in spans if hidden(span.file) is not span.file]
    secrets = secrets_of(frozenset(span.file for span in changed))
    if not secrets:
        return each
    touched = any(without(span).text != span.text for span in changed)
    may_quote = touched or any("${" in span.text for span in spans)
    clean = partial(scrubbed, secrets=secrets, loosely=may_quote)
    if each.rule is not SECRET_IN_SPEC:  # whose words are all our own
        each = replace(each, message=clean(each.message), help=clean(each.help))
    notes = tuple(Note(clean(note.label, loosely=False), without(note.span)) for note in each.notes)
    fix = each.fix if each.fix and not touched and mask(each.fix.text, secrets) == each.fix.text else None
    suggestion = each.suggestion if clean(each.suggestion) == each.suggestion else ""
    span = without(each.span) if each.span else None
    return replace(each, span=span, notes=notes, fix=fix, suggestion=suggestion)
