"""Find the tables of a query that sqlglot cannot parse. A name is left out wherever it may be something else."""

from collections.abc import Iterator
from itertools import islice

from dagsmith.model.tables import Access
from dagsmith.sql.statements import NAME, Named, words
from dagsmith.sql.trees import MOST_TABLES

_TOKEN = words(r"[.@:$]?\w+|[()]")
_CTE = words(r'(?<![\w"])(\w++|"_*")\s*+(?:\([^()]*\)\s*)?AS\s*+(?:(?:NOT )?MATERIALIZED\s*)?\(')
_ALIAS = words(r"(?: AS)? (\w+)")
_ALIAS_OF_BRACKETS = words(r"\)\s*(?:AS )?(\w+)")
_NEXT_SOURCE = words(r"(?:(?: AS)? (?!SELECT\b)\w+)?\s*,")
_KEYWORD = words(r"\d|(?:LATERAL|TABLE|UNNEST|VALUES|LAST|EACH|STREAM|WHERE|GROUP|ORDER|HAVING|LIMIT|JOIN|ON)\b(?!\.)")
_CALL = words(r"\s*\(")
_WRITES = {("INSERT", "INTO"): Access.CHANGE, ("MERGE", "INTO"): Access.CHANGE, ("DELETE", "FROM"): Access.DELETE}


def plain_names(sql: str, mask: str, start: int, end: int, dialect: str) -> Iterator[Named]:
    """Yield the tables after words such as FROM and JOIN, without the queries of a WITH clause and arrays."""
    ctes = {sql[slice(*each.span(1))].strip('"`[]').lower() for each in _CTE.finditer(mask, start, end)}
    aliases = {each.lower() for each in _ALIAS_OF_BRACKETS.findall(mask, start, end)}
    for named in islice(_sources(mask, start, end), MOST_TABLES):
        parts = sql[slice(*named.span)].lower().split(".")
        is_array = len(parts) > 1 and parts[0] in aliases and dialect in ("bigquery", "redshift", "")
        if named.access.is_write or not (is_array or ".".join(parts).strip('"`[]') in ctes):
            yield named
        alias = _ALIAS.match(mask, named.span[1], end)
        aliases |= {parts[-1].strip("`"), alias[1].lower() if alias else ""}


def _sources(mask: str, start: int, end: int) -> Iterator[Named]:
    verbs: list[str] = []  # for each open bracket, the word that made it a query. `EXTRACT(DAY FROM x)` has none.
    verb, last, before = "FROM", "", ""
    for token in _TOKEN.finditer(mask, start, end):
        word = token[0].upper()
        if word in ("(", ")"):
            verbs += [verb] if word == "(" else []
            verb = verbs.pop() if word == ")" and verbs else ""
        elif word in ("SELECT", "MERGE", "DELETE") or (last == "(" and word in ("FROM", "WITH") and before != "TRIM"):
            verb = word
        is_from = word == "FROM" and verb and last not in ("DISTINCT", "SYSTEM_TIME", "AS") and before != "OF"
        access = _WRITES.get((last, word), Access.READ)
        is_joined = word == "JOIN" or (word == "USING" and verb in ("MERGE", "DELETE"))
        is_model = word == "MODEL" and last == "(" and before.startswith(".")  # as in `ML.PREDICT(MODEL m`
        if is_from or access.is_write or is_joined or is_model:
            name = NAME.match(mask, token.end(), end)
            while name and not _KEYWORD.match(mask, name.start(1), end):
                after = name.end(1) + mask.startswith("_*", name.end(1) - 1)  # as in `raw.events_*`
                if access.is_write or not _CALL.match(mask, after, end):
                    yield Named((name.start(1), after), access)
                comma = None if is_model else _NEXT_SOURCE.match(mask, after, end)
                name = comma and NAME.match(mask, comma.end(), end)
        before, last = last, word
