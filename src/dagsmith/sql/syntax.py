"""Find the mistakes in a query's syntax, and put them in plain words.

sqlglot accepts some mistakes and refuses some valid SQL. So only the rules here are certain, and its failure is a
warning only where the words around it are everyday ones.
"""

from collections.abc import Callable, Iterator

from msgspec import Struct

from dagsmith.diagnostics.suggest import obvious_match, quoted
from dagsmith.regex import regex
from dagsmith.sql.statements import Statement, words
from dagsmith.sql.tokens import OPEN, UNKNOWN_PART


class SyntaxProblem(Struct, frozen=True):
    start: int  # offsets in the text that was read
    end: int
    message: str
    advice: str
    is_certain: bool


_BRACKET = regex(r"[()\[\]]")
_CLOSING = {"(": ")", "[": "]"}
_OPENING = regex(r"""/\*|\$\w*\$|'{3}|"{3}|.""")
# An unknown part that stands alone may be any SQL. One that touches a name or a quote is only a piece of that.
ANY_SQL = regex(rf"""(?<![\w.'"`$-]){UNKNOWN_PART}(?![\w.'"`-])""")


def unclosed(sql: str, mask: str) -> SyntaxProblem | None:
    """Return the first quote, comment or bracket that lacks its other half."""
    if mask.endswith(OPEN) and (opening := _OPENING.match(sql, len(mask) - 1)):
        if opening[0] == "/*":
            return SyntaxProblem(*opening.span(), "this comment is never closed", "end it with `*/`", True)
        advice = f"end it with {opening[0]}, or look for a quote that is missing before it"
        return SyntaxProblem(*opening.span(), "this quote is never closed", advice, True)
    stack = []
    for found in _BRACKET.finditer(mask):
        if found[0] in _CLOSING:
            stack.append(found)
        elif not stack:
            return SyntaxProblem(*found.span(), f"this `{found[0]}` closes nothing", "remove it, or open it", True)
        elif _CLOSING[stack[-1][0]] == found[0]:
            stack.pop()
        else:
            break
    if not stack:
        return None
    last = stack[-1]
    return SyntaxProblem(*last.span(), f"this `{last[0]}` is never closed", f"add its `{_CLOSING[last[0]]}`", True)


_STRICT = ("postgres", "redshift", "mysql", "athena", "trino")
_KNOWN = (*_STRICT, "bigquery", "snowflake", "databricks")
_NO_NAME = r"(?!\s*(?:[,.=)]|(?:AS|FROM)\b))"  # some dialects let a column be named `where`
_SUSPECT = words(
    r"(?=[,(=awos])(?:(?P<doubled>,\s*,)|(?P<leading>\(\s*,)|(?P<equals>(?<![-+*/<>=~!@#%^&|?])==(?![=>]))"
    rf"|(?P<clause>,(?=\s*(?:WHERE|HAVING|GROUP BY|ORDER BY)\b{_NO_NAME}))"
    rf"|(?P<from>,(?=\s*FROM\b{_NO_NAME}))|(?P<bracket>,(?=\s*\)))|(?P<empty>\bSELECT(?= FROM\b{_NO_NAME}))"
    r"|(?P<dangling>(?<![\w.:@$])(?:WHERE|AND|OR)(?=\s*(?:\)|\Z)| (?:AND\s|OR\s|GROUP BY|ORDER BY))))"
)
_REMOVE_COMMA = "remove the comma, or add what is missing"
# For each suspect: its message, its advice, and the dialects in which it is surely wrong (None for all).
_MISTAKES: dict[str | None, tuple[str, str, tuple[str, ...] | None]] = {
    "doubled": ("there are two commas in a row", "remove one, or add what is missing between them", None),
    "leading": ("this list starts with a comma", _REMOVE_COMMA, _KNOWN),
    "clause": ("nothing follows this comma before the next clause", _REMOVE_COMMA, (*_KNOWN, "", "mssql", "oracle")),
    "from": ("nothing follows this comma before FROM", _REMOVE_COMMA, ("postgres", "mysql", "athena", "trino")),
    "bracket": ("nothing follows this comma before the `)`", _REMOVE_COMMA, ("postgres", "mysql")),
    "equals": ("this database has no `==`", "compare with `=`", ("bigquery", "mysql", "athena", "trino")),
    "empty": ("this SELECT has no columns", "list them, or write `*`", ("bigquery", "mysql", "athena", "snowflake")),
    "dangling": ("no condition follows {}", "add the condition, or remove the word", None),
}
_LANDMARK = words(r"\b(?:SELECT|FROM|VALUES|SET|AS(?=\s*\Z))\b|\[")


def mistakes(mask: str, start: int, end: int, dialect: str) -> Iterator[SyntaxProblem]:
    """Yield the mistakes that show in a few neighbouring words of a query."""
    for found in _SUSPECT.finditer(mask, start, end):
        kind = found.lastgroup
        message, advice, dialects = _MISTAKES[kind]
        if dialects is not None and dialect not in dialects:
            continue
        before = ["", *_LANDMARK.findall(mask, max(start, found.start() - 2000), found.start())][-1].upper()
        is_valid = (
            before == "AS"  # the word is an alias
            or (kind == "clause" and before == "SELECT" and dialect not in _STRICT)  # `SELECT 1, ORDER BY 1`
            # Snowflake's `[1,,2]` and Teradata's `VALUES (1,,2)`
            or (kind == "doubled" and (before == "[" if dialect in _KNOWN else before in ("[", "VALUES", "")))
        )
        if not is_valid:
            is_certain = kind != "clause" or bool(dialect)  # DuckDB takes that comma
            yield SyntaxProblem(*found.span(), message.format(found[0].upper()), advice, is_certain)


_VERBS = ("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "TRUNCATE", "ALTER", "DROP", "WITH", "DECLARE")
_TWO_WORDS = words(r"(?:(CREATE(?: OR REPLACE)?|DROP|ALTER) )?([a-z]+) (?![:=])(\w*)")
_OBJECTS = ("TABLE", "VIEW", "SCHEMA", "FUNCTION", "PROCEDURE", "TEMPORARY", "MATERIALIZED", "EXTERNAL")
_REAL_WORDS = ("TABLES", "VIEWS", "SCHEMAS", "FUNCTIONS", "PROCEDURES", "STABLE", "LTABLE", "VTABLE", "AFTER")


def misspelt_start(mask: str, statement: Statement) -> SyntaxProblem | None:
    """Return the problem of a statement that starts like `SELEC` or `CREATE TABEL`."""
    found = _TWO_WORDS.match(mask, statement.start, statement.end)
    if not found or found[2].upper() in _REAL_WORDS:
        return None
    meant = obvious_match(found[2], _OBJECTS if found[1] else _VERBS)
    return _typo(found.span(2), found[2], meant, True) if meant and meant != found[2].upper() else None


def _typo(span: tuple[int, int], typed: str, meant: str, is_certain: bool) -> SyntaxProblem:
    return SyntaxProblem(*span, f"`{typed}` is not a keyword of SQL", f"did you mean `{meant}`?", is_certain)


_TOKEN = regex(r"""\w+|'_*'|"_*"|\S""")
_KEYWORDS = (
    "SELECT FROM WHERE GROUP ORDER HAVING LIMIT JOIN LEFT RIGHT INNER OUTER CROSS UNION DISTINCT CASE WHEN THEN ELSE "
    "BETWEEN PARTITION OVER USING INTO VALUES MATCHED QUALIFY INTERVAL EXISTS LIKE NULL DESC UPDATE INSERT"
)
# Signs of syntax that sqlglot may lack, or of a driver's placeholder.
_UNUSUAL = words(r"[?@$%{}\\~^&#!]|:(?<!::)(?!:)|\b(?:XML\w*|JSON\w*|WITH (?:NO|DATA|CHECK|LOCAL|CASCADED))\b")


def failure(
    sql: str, mask: str, query: range, at: int, dialect: str, parses: Callable[[str], bool]
) -> SyntaxProblem | None:
    """Explain why sqlglot stopped at an offset, or return None if the query may well be valid."""
    if ANY_SQL.search(mask, query.start, query.stop):
        return None
    before = list(_TOKEN.finditer(mask, query.start, at))[-6:]
    after = [found for found, _ in zip(_TOKEN.finditer(mask, at, query.stop), range(4), strict=False)]
    for word in (*after[:1], *before[::-1]):
        meant = obvious_match(word[0], _KEYWORDS.split())
        if (
            meant
            and meant != word[0].upper()
            and parses(sql[query.start : word.start()] + meant + sql[word.end() : query.stop])
        ):
            return _typo(word.span(), word[0], meant, False)
    near = [*before, *after]
    if dialect not in _KNOWN or not near or _UNUSUAL.search(mask, near[0].start(), near[-1].end()):
        return None
    if not after:
        return SyntaxProblem(*before[-1].span(), "the statement seems to end too early", "add what is missing", False)
    return SyntaxProblem(
        *after[0].span(),
        f"the query stops making sense at {quoted(sql[after[0].start() : after[0].end()])}",
        "look just before it for a missing comma, operator, keyword or `;`",
        False,
    )
