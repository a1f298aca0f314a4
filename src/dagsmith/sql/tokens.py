"""Recognise SQL in any argument, and find its comments and quoted parts without parsing it."""

import re
from collections.abc import Iterator
from functools import cache

from dagsmith.regex import regex

UNKNOWN_PART = "__dagsmith_unknown__"
"""Stands in rendered SQL for what only a run knows. It may be a whole word, or a part of a name or a string."""

_SQL_FIELD = regex(r"(?:^|_)(?:[shc]ql|ddl|clause|statements?)(?:_|$)|^(?:pre|post)operator$|^where$")
_QUERY_FIELD = regex(r"(?i)quer(?:y|ies)")  # which may also be a search, or part of a URL
_SQL_WORD = regex(r"(?i)\b(?:select|insert|update|delete|merge|create|alter|drop|truncate|call|copy|match)\b")
SQL_START = regex(
    r"\s*(?:SELECT\s|WITH \w+ AS\b|INSERT INTO\s|DELETE FROM\s|UPDATE \S+\s+SET\s|MERGE\s|CREATE (?:OR|TABLE|VIEW)\s)"
)

_SQL_STRINGS = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_SQL_STRINGS_WITH_ESCAPES = r"""'{3}.*?'{3}|"{3}.*?"{3}|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`"""
# After these words, `$$` opens the body of a function, whose comments count.
_DOLLAR_QUOTES = r"\b(?:as|do|immediate)\s+\$\w*\$|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$"
_TEMPORARY_TABLE = r"(?:\b(?:from|join|into|table|update|exists|using|delete|insert|merge|on)\s+)#+\w+"
_SLASHES = r"(?<![:/])//(?!\s*[\d(])"  # not of a URL, nor DuckDB's division
# What opens a line comment, in the dialects where that is not just `--`.
_SQL_COMMENTS = {"bigquery": "--|#", "mysql": r"--(?=\s)|#", "snowflake": f"--|{_SLASHES}"}
# For an unknown dialect. There `#` may also be a part of a name, or of PostgreSQL's operators.
_ANY_SQL_COMMENT = rf"--|{_SLASHES}|(?<![^\s;])#(?![>-]|\s*\d|#*\w+\.\w)"


def looks_like_sql(field: str, text: str) -> bool:
    """Guess from a field's name and its text, for the many classes that take SQL under other names than `sql`."""
    return bool(
        _SQL_FIELD.search(field) or SQL_START.match(text) or (_QUERY_FIELD.search(field) and _SQL_WORD.search(text))
    )


def line_comments(sql: str, dialect: str) -> list[range]:
    return [range(*each.span()) for each in comments_and_strings(sql, dialect) if each["comment"]]


def comments_and_strings(sql: str, dialect: str) -> list[re.Match[str]]:
    opening = _SQL_COMMENTS.get(dialect, "--") if dialect else _ANY_SQL_COMMENT
    # Dialects differ on `\'`. The reading in which every quote is closed is the right one.
    for strings in (_SQL_STRINGS_WITH_ESCAPES, _SQL_STRINGS):
        tokens = list(_sql_tokens(opening, strings, "$" in sql or "#" in sql).finditer(sql))
        if not any(each["unclosed"] for each in tokens):
            break
    return tokens


@cache
def _sql_tokens(opening: str, strings: str, has_rare_signs: bool) -> re.Pattern[str]:
    skipped = rf"{strings}|/\*.*?(?:\*/|\Z)|{_DOLLAR_QUOTES}|{_TEMPORARY_TABLE}"
    start = "" if has_rare_signs else """(?=[-/'"`])"""  # which makes it five times as quick
    return re.compile(rf"""(?is){start}(?:{skipped}|(?P<comment>(?:{opening})[^\n]*)|(?P<unclosed>['"`].*))""")


OPEN = "\0"
"""Ends a mask at a quote or comment that is never closed."""

_PLAIN, _ESCAPED = r"'[^']*+(?:''[^']*+)*+'", r"'(?:[^'\\]++|\\.|'')*+'"
_DOUBLE, _BACKTICKS = r'"[^"]*+(?:""[^"]*+)*+"', "`[^`]*+(?:``[^`]*+)*+`"
_ESCAPED_DOUBLE = _ESCAPED.replace("'", '"')
_DASHES, _HASH, _BLOCK = r"--[^\n\r]*+", r"#[^\n]*+", r"/\*.*?\*/"
_NESTED = r"/\*(?:[^*/]++|\*(?!/)|/(?!\*)|" * 6 + "(?!)" + r")*+\*/" * 6
_DOLLARS = r"\$(?<![\w$]\$)(?P<tag>(?:[^\W\d]\w*+)?)\$(?:.*?\$(?P=tag)\$|(?P<body>.*))"
_STANDARD = f"{_DASHES}|{_NESTED}|{_BLOCK}|{_DOUBLE}|{_BACKTICKS}"
_POSTGRES = rf"{_STANDARD}|{_DOLLARS}|(?<=\b[eE]){_ESCAPED}|{_PLAIN}"
_MYSQL = rf"--(?!\S)[^\n]*+|{_HASH}|{_BLOCK}|{_BACKTICKS}"
_SPARK = rf"{_DASHES}|{_NESTED}|{_BLOCK}|{_BACKTICKS}|(?<=\b[rR])(?:{_PLAIN}|{_DOUBLE})|{_ESCAPED}|{_ESCAPED_DOUBLE}"
_GOOGLE = r"""'{3}(?:[^\\]|\\.)*?'{3}|'(?!'')(?:[^'\\\n]++|\\.)*+'"""
_STAGE = r"""@(?:"[^"]*+"|[^\s,;()'"])++|://[^\s,;()']*+"""  # a path, in which `/*` opens no comment
# What is not code in each dialect. Where there are several ways, a setting or the kind of statement decides.
_NOT_CODE = {
    "postgres": [_POSTGRES],
    "redshift": [f"{_STANDARD}|{_DOLLARS}|{_ESCAPED}", _POSTGRES],
    "snowflake": [rf"{_DASHES}|//[^\n]*+|{_BLOCK}|{_DOUBLE}|{_DOLLARS}|{_ESCAPED}|{_STAGE}"],
    "mysql": [f"{_MYSQL}|{_ESCAPED}|{_ESCAPED_DOUBLE}", f"{_MYSQL}|{_PLAIN}|{_DOUBLE}"],
    "bigquery": [f"{_DASHES}|{_HASH}|{_BLOCK}|{_BACKTICKS}|{_GOOGLE}|" + _GOOGLE.replace("'", '"')],
    "databricks": [f"{_SPARK}|{_DOLLARS}"],
    "athena": [f"{_STANDARD}|{_PLAIN}", _SPARK],
    "mssql": [rf"{_STANDARD}|{_PLAIN}|\[(?:[^\[\]]++|\]\])*+\]"],
    "oracle": [rf"{_STANDARD}|(?<=\b[qQ])'(?:[\[({{<].*?[\])}}>]'|(?P<mark>\S).*?(?P=mark)'|.*)|{_PLAIN}"],
}


def masks(sql: str, dialect: str) -> Iterator[str]:
    """Yield the text with its comments as spaces and its quoted parts as `'___'` or `"___"`, keeping all offsets.

    There is one mask for each way in which the dialect may read the text, the likeliest first.
    """
    seen = set()
    for not_code in _NOT_CODE.get(dialect) or (each for ways in _NOT_CODE.values() for each in ways):
        mask = _masker(not_code).sub(_masked, sql)
        if mask not in seen:
            seen.add(mask)
            yield mask


@cache
def _masker(not_code: str) -> re.Pattern[str]:
    return re.compile(rf"""(?s)(?=[-/#'"`$@:\[])(?:{not_code}|(?P<open>(?:['"`]|/\*).*))""")


def _masked(found: re.Match[str]) -> str:
    text = found[0]
    if found.lastgroup in ("open", "body"):
        return OPEN
    if text[0] in "-/#":
        return " " * len(text)
    quote = '"' if text[0] in '"`[' else "'"
    return quote + "_" * (len(text) - 2) + quote
