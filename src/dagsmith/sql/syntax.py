"""Find the mistakes in a query's syntax, and put them in plain words.

sqlglot accepts some mistakes and refuses some valid SQL. So only the rules here are certain, and its failure is a
warning only where the words around it are everyday ones.
"""

from collections.abc import Container
from itertools import islice

from msgspec import Struct

from dagsmith.diagnostics.suggest import obvious_match, quoted
from dagsmith.regex import regex
from dagsmith.sql.parsing import parse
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
_QUOTED = regex("'_*'|\"_*\"")
_OPENING = regex(r"""/\*|\$\w*\$|'{3}|"{3}|.""")
# An unknown part that stands alone may be any SQL. One that touches a name or a quote is only a piece of that.
ANY_SQL = regex(rf"""(?<![\w.'"`$-]){UNKNOWN_PART}(?![\w.'"`-])""")


def unclosed(sql: str, mask: str, dialect: str) -> SyntaxProblem | None:
    """Return the first quote, comment or bracket that lacks its other half."""
    if mask.endswith(OPEN) and (opening := _OPENING.match(sql, len(mask) - 1)):
        if opening[0] == "/*":
            problem = SyntaxProblem(*opening.span(), "this comment is never closed", "end it with `*/`", True)
            return None if dialect == "sqlite" else problem
        # After a lost quote the others pair up wrongly, so the first pair that spans lines is the likelier place.
        pairs = (each for each in _QUOTED.finditer(mask) if "\n" in sql[slice(*each.span())])
        starts = filter(None, (_OPENING.match(sql, each.start()) for each in pairs))
        opening = next((each for each in starts if each[0] == opening[0] and len(each[0]) == 1), opening)
        advice = f"end it with {opening[0]}, or look for a quote that is missing near it"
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


_STRICT = ("postgres", "mysql", "athena", "trino")
_KNOWN = (*_STRICT, "redshift", "bigquery", "snowflake", "databricks")
_NO_NAME = r"\b(?!\s*(?:[,.=)]|(?:AS|FROM)\b))"  # some dialects let a column be named `where`
_TERM = r"[\w.\"]++(?:\s*+\([^()]*+\))?+(?: (?:ASC|DESC)\b)?+"
_SUSPECT = words(
    r"(?=[,(=AGOSUW])(?:(?P<doubled>,(?:\s*+,)+)|(?P<leading>\(\s*+,)|(?P<equals>=(?<![-+*/<>=~!@#%^&|?]=)=(?![=>]))"
    rf"|(?P<clause>,(?=\s*+(?:WHERE|HAVING|GROUP BY|ORDER BY){_NO_NAME}))"
    rf"|(?P<from>,(?=\s*+FROM{_NO_NAME}))|(?P<bracket>,(?=\s*+\)))|(?P<empty>\bSELECT(?= FROM{_NO_NAME}))"
    r"|(?P<union>(?<![\w.:@$])(?<!AS\s)UNION (?:ALL|DISTINCT)(?=\s*+(?:\)|\Z)))"
    r"|(?P<bare_union>(?<=\s)(?<!AS\s)UNION(?=\s*+(?:\)|\Z)))"
    rf"|\b(?:GROUP|ORDER) BY {_TERM}(?:\s*+,\s*+{_TERM})*+ (?P<late>WHERE){_NO_NAME}"
    r"|(?P<then>\bWHEN (?:NOT )?MATCHED(?: BY \w+)?)"
    r"(?= (?:INSERT|UPDATE|DELETE)\b| AND (?:(?!THEN\b)\w++|\W){1,200}?UPDATE SET\b)"
    r"|(?P<dangling>(?<![\w.:@$&#(])(?:WHERE|AND|OR)(?=\s*+(?:\)|\Z)| (?:AND\s|OR\s|GROUP BY|ORDER BY))))"
)
_COMMA = "remove the comma, or add what is missing"
# For each suspect: its message and advice, the dialects that surely refuse it, and those that nearly always do.
_MISTAKES: dict[str, tuple[str, str, Container[str] | None, Container[str]]] = {
    "doubled": ("there are two commas in a row", "remove one, or add what is missing between them", None, ()),
    "leading": ("this list starts with a comma", _COMMA, _KNOWN, ()),
    "clause": ("nothing follows this comma before the next clause", _COMMA, (*_KNOWN, "mssql", "oracle"), ("",)),
    "from": ("nothing follows this comma before FROM", _COMMA, _STRICT, ()),
    "bracket": ("nothing follows this comma before the `)`", _COMMA, ("postgres", "mysql"), ()),
    "equals": ("this database has no `==`", "compare with `=`", ("bigquery", "mysql", "athena"), ("postgres",)),
    "empty": ("this SELECT has no columns", "list them, or write `*`", ("bigquery", "mysql", "snowflake"), ()),
    "union": ("no query follows {}", "add the query, or remove these words", None, ()),
    "bare_union": (
        "no query follows {}",
        "add the query, or remove the word",
        (),
        (*_STRICT, "redshift", "bigquery", "snowflake"),
    ),
    "late": (
        "this WHERE comes too late",
        "put it before GROUP BY and ORDER BY, or use HAVING",
        (*_STRICT, "redshift"),
        ("bigquery", "snowflake", "databricks", ""),
    ),
    "then": ("THEN is missing after {}", "write THEN before the INSERT, UPDATE or DELETE", None, ()),
    "dangling": ("no condition follows {}", "add the condition, or remove the word", None, ()),
}
# What may make a suspect valid, if it is the last such thing before it.
_LANDMARK = words(r"\b(?:SELECT|FROM|VALUES|SET|(?:AS|GROUP)(?= (?:AND|OR|WHERE)\Z))\b|\|>|\[(?=[^\[\]]*\Z)")
_VALID_AFTER = {
    "dangling": ("AS", "GROUP"),  # an alias, and BigQuery's `GROUP AND ORDER BY`
    "clause": ("SELECT", "|>"),  # `SELECT 1, ORDER BY 1`
}


def mistakes(mask: str, start: int, end: int, dialect: str) -> list[SyntaxProblem]:
    """Return the first mistakes that show in a few neighbouring words."""
    problems, before = [], ""
    for found in islice(_SUSPECT.finditer(mask, start, end), 50):
        kind = found.lastgroup or ""
        message, advice, surely, nearly = _MISTAKES[kind]
        before = [before, *_LANDMARK.findall(mask, start, found.end())][-1].upper()
        start = found.end()
        # Snowflake takes `[1,,2]`, and Teradata `VALUES (1,,2)`.
        gaps = ("[",) if dialect == "snowflake" else () if dialect in _KNOWN else ("[", "VALUES", "")
        is_valid = before in (gaps if found["doubled"] else _VALID_AFTER.get(kind, ()))
        if not is_valid and (surely is None or dialect in surely or dialect in nearly):
            is_certain, text = dialect not in nearly, " ".join(found[kind].upper().split())
            problems.append(SyntaxProblem(*found.span(kind), message.format(text), advice, is_certain))
    return problems


_VERBS = "SELECT INSERT UPDATE DELETE MERGE CREATE TRUNCATE ALTER DROP WITH DECLARE"
_OBJECTS = "TABLE VIEW SCHEMA FUNCTION PROCEDURE TEMPORARY MATERIALIZED EXTERNAL REPLACE"
_KEYWORDS = (
    "SELECT FROM WHERE GROUP ORDER HAVING LIMIT JOIN LEFT RIGHT INNER OUTER CROSS UNION DISTINCT CASE WHEN THEN ELSE "
    "BETWEEN PARTITION OVER USING INTO VALUES MATCHED QUALIFY INTERVAL EXISTS LIKE NULL DESC UPDATE INSERT"
)
_NO_TYPOS = "TABLES VIEWS SCHEMAS FUNCTIONS STABLE AFTER VALUE NULLS ILIKE RLIKE LIKEC GROUPS PARTITIONS"
_FIRST_WORDS = words(r"((?:CREATE(?: OR(?: REPLACE)?)?|DROP|ALTER) )?([a-z]++)\b\s*+[^\s:=]")


def misspelt_start(mask: str, statement: Statement) -> SyntaxProblem | None:
    """Return the problem of a statement that starts like `SELEC` or `CREATE TABEL`."""
    found = _FIRST_WORDS.match(mask, statement.start, statement.end)
    if found and (meant := _meant_by(found[2], _OBJECTS if found[1] else _VERBS)):
        return _typo(found.span(2), found[2], meant[0], is_certain=True)
    return None


def _meant_by(word: str, keywords: str) -> list[str]:
    is_a_keyword = word.upper() in f"{keywords} {_NO_TYPOS}".split()
    return [] if is_a_keyword else [each for each in keywords.split() if obvious_match(word, [each])]


def _typo(span: tuple[int, int], typed: str, meant: str, is_certain: bool) -> SyntaxProblem:
    return SyntaxProblem(*span, f"`{typed}` is not a keyword of SQL", f"did you mean `{meant}`?", is_certain)


_TOKEN = regex(r"""\w+|'_*'|"_*"|\S""")
# Syntax that sqlglot lacks or knows only in part. Anywhere in a query, it may be why sqlglot fails.
_RARE = words(
    r"\|>|->>\s*[A-Z]{4}|\b(?:XML\w+|SQL_(?:CALC|CACHE|NO|BIG|SMALL|BUFFER)\w*|JSON_TABLE|TABLESAMPLE|RESAMPLE|AGAINST|"
    r"MATCH_RECOGNIZE|MEASURES|GRAPH_TABLE|SEMANTIC_VIEW|SELECT TRANSFORM|LATERAL VIEW|CONNECT BY|ON CONFLICT|"
    r"(?:WITH|AS) (?:FUNCTION|PROCEDURE|MODEL|SESSION)|(?:DEPTH|BREADTH) FIRST|OUTFILE|DUMPFILE|DIRECTORY|VARIADIC|"
    r"OVERRIDING|UESCAPE)\b|<[#+~%]>|\bINTO \S+\s*\([^()]*[.\[]|\bVALUES\s*\(\s*\("
)
# The same, and the placeholders of drivers, where they count only beside the failure.
_UNUSUAL = words(
    r"[?@$%{}\[\\~^&#]|!(?!=)|:(?<!::)(?!:)|\.\*|\*\*|->|\b(?:JSON\w*|WITH\b(?! \S+ AS)|\d+[a-z]\w*|ARRAY|AT|"
    "BINARY|CHARACTER|COLLATE|COLLATION|CURRENT|CYCLE|DEFAULT|DIRECTED|DUPLICATE|ESCAPE|EXCLUDE|FETCH|FOR|FORMAT|GROUPS|"
    "IGNORE|INTERVAL|LATERAL|LOCAL|MATCH|MEMBER|MODEL|NATIONAL|NORMALIZED|OF|OFFSET|OPERATOR|OPTIONS|OVERFLOW|OVERWRITE|"
    "PARTITION(?! BY)|PIVOT|UNPIVOT|REMOVE|RENAME|REPLACE|RETURNING|ROW|ROWS|SAMPLE|SIMILAR|SOUNDS|STREAM|"
    r"SYMMETRIC|TABLE|TEMP|TEMPORARY|TOP|USING|VALUES|VARYING|WEIGHT_STRING|WITHIN|ZONE|"
    r"ALTER|CHARSET|CUBE|DROP|GLOB|LOCK|MINUS|MOD|REGEXP|REVOKE|RLIKE|ROLLBACK|ROLLUP|SEPARATOR|XOR)\b"  # also names
)
# A literal after its type, an operator, or a clause that some functions and dialects take in more places.
_UNUSUAL_START = words(
    r"""['<>=*|/+-]|(?<=\w)"|(?:GROUP|HAVING|WHERE|ASC|DESC|IF|JOIN|LEFT|RIGHT|FULL|INNER|CROSS)\b"""
)

_BETWEEN_CTES = words(r"\)\s*+(?P<extra>,)\s*+SELECT\b\s*+\S|(?P<lost>\))\s*+\w++ AS\s*+\(\s*+(?:SELECT|WITH)\b")
_CTE_COMMAS = {
    "extra": ("this comma follows the last query of the WITH clause", "remove the comma"),
    "lost": ("a comma is missing between two queries of the WITH clause", "add it after this `)`"),
}
_CASE, _END = words(r"(?<![\w.])CASE\b"), words(r"(?<![\w.])END\b")


_LACKS_A_WORD = words(r"""\b(?P<by>GROUP|ORDER|PARTITION)(?= (?!BY\b)[\w"])|(?P<comma>[\w'")])(?= [\w."]+\s*=[^>])""")
_MISSING = {"by": ("BY", "BY is missing after this word"), "comma": (",", "a comma is missing after this")}


def failure(sql: str, mask: str, query: range, at: int, dialect: str) -> SyntaxProblem | None:
    """Explain why sqlglot stopped at an offset, or return None if the query may well be valid."""
    start, end = query.start, query.stop
    before = list(_TOKEN.finditer(mask, start, at))[-6:]
    after = list(islice(_TOKEN.finditer(mask, at, end), 2))
    near = [*before, *after]
    if not near or ANY_SQL.search(mask, start, end):
        return None

    def parses_with(mended: str, first: int, last: int) -> bool:
        """Whether the query parses once `mended` stands in place of the text from `first` to `last`."""
        text, its_mask = (each[start:first] + mended + each[last:end] for each in (sql, mask))
        return not isinstance(parse(text, its_mask, 0, len(text), dialect), int | None)

    for word in (*after[:1], *before[::-1]):
        for meant in _meant_by(word[0], _KEYWORDS):
            if parses_with(meant, *word.span()):
                return _typo(word.span(), word[0], meant, is_certain=False)
    for found in _LACKS_A_WORD.finditer(mask, near[0].start(), end) if dialect in _KNOWN else ():
        if found.start() > at:
            break
        missing, message = _MISSING[found.lastgroup or ""]
        if parses_with(f" {missing} ", found.end(), found.end()):
            return SyntaxProblem(found.end() - 1, found.end(), message, "add it", False)
    if dialect not in _KNOWN or _RARE.search(mask, start, end) or _UNUSUAL_START.match(mask, at, end):
        return None
    if _UNUSUAL.search(mask, near[0].start(), near[-1].end()):
        return None
    for found in _BETWEEN_CTES.finditer(mask, start, end):
        if found.start() <= at <= found.end() and (kind := found.lastgroup):
            is_valid = kind == "extra" and dialect == "snowflake"
            return None if is_valid else SyntaxProblem(*found.span(kind), *_CTE_COMMAS[kind], False)
    lacks_end = len(_CASE.findall(mask, start, end)) > len(_END.findall(mask, start, end))
    advice = "a CASE has no END, so add one" if lacks_end else ""
    if not after:
        return SyntaxProblem(
            *before[-1].span(), "the statement seems to end too early", advice or "add what is missing", False
        )
    message = f"the query stops making sense at {quoted(sql[slice(*after[0].span())])}"
    return SyntaxProblem(
        *after[0].span(), message, advice or "look just before it for a missing comma, keyword or `;`", False
    )
