"""Split SQL into its statements, also inside a script, and read the names that follow their first words.

All of this works on a mask from `tokens.masks`. sqlglot knows only some forms of statements such as CREATE, COPY and
LOAD, but their first words are enough to tell what they write.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from dagsmith.model.tables import Access
from dagsmith.regex import regex


def words(pattern: str) -> re.Pattern[str]:
    """A pattern that ignores case, and in which a space stands for any space between words."""
    return regex(pattern.replace(" ", r"\s++"), re.IGNORECASE)


# The rest of a longer text is not read, since sqlglot would take more than a few seconds.
MOST_CHARACTERS, MOST_STATEMENTS = 400_000, 2_000

UNREAD = ""  # in place of the first word, for the rest of a text that is not read

_REPLACE_TABLE = words(r"REPLACE TABLE\b")
_SEMICOLON = regex(";")
_FIRST_WORD = regex(r"\s*+(\w+|\S)")
_OPENS_BLOCK = words(
    r"\w+\s*:(?![:=])|<<\w+>>|(?:ELSE|LOOP|REPEAT|EXCEPTION)\b|(?:BEGIN|END) (?:TRY|CATCH)\b|"
    r"BEGIN(?: (?:NOT )?ATOMIC)? (?!(?:TRAN|TRANSACTION|WORK|ISOLATION|READ|NAME)\b)(?=\S)"
)
CONDITIONS = ("IF", "ELSEIF", "ELSIF", "WHEN", "CASE", "WHILE", "FOR")
_ENDS_CONDITION = words(r"\b(?:THEN|DO|LOOP)\b")
# A routine whose body is not quoted. Nothing tells where that body ends, and it does not run now.
_ROUTINE = words(r"(?:CREATE|ALTER|REPLACE) (?:[^\s(]++ ){0,6}?(PROC|PROCEDURE|PACKAGE|FUNCTION|TRIGGER|EVENT|TASK) ")
_BODY = words(r"\b(?:BEGIN|DECLARE|ROW IF|RETURN \S+ [AI]S)\b")
_PROCEDURE_BODY = words(r"\b(?:BEGIN|DECLARE|(?<!EXECUTE\s)[AI]S(?= \w))\b")
# In `TRUNCATE t INSERT INTO t ...` a `;` is missing. `_CREATE` is too wide for finding that, since it also matches
# `CREATE SCHEMA s CREATE TABLE t ...`, which may go on with more statements.
_CREATES_TABLE = r"CREATE (?:OR REPLACE )?(?:(?:TEMP\w*|MATERIALIZED|UNLOGGED|TRANSIENT|EXTERNAL) )?(?:TABLE|VIEW)"
_HOLDS_NO_STATEMENT = words(
    rf"(?:{_CREATES_TABLE}|ALTER TABLE|DROP|TRUNCATE|USE|COPY|REFRESH|VACUUM|DECLARE(?![^;]*\b(?:BEGIN|FOR)\b))\b"
)
_ANOTHER_STATEMENT = words(
    rf"(?<=\s)(?:{_CREATES_TABLE}|INSERT (?:INTO|OVERWRITE)|(?:MERGE|COPY) INTO|DELETE FROM"
    r'|MERGE(?= [\w."-]+(?: AS)?(?: \w+)? USING\b)|(?:ALTER|DROP|TRUNCATE) TABLE|(?<!ON\s)UPDATE [\w."]+ SET)\s'
)


class Statement(Struct, frozen=True, gc=False):
    word: str  # its first word, in upper case
    start: int
    end: int
    lacks_semicolon: bool = False


def statements_in(mask: str, dialect: str) -> tuple[list[Statement], bool]:
    """Return the statements, and whether they make a script. A condition such as `IF ... THEN` counts as one."""
    found: list[Statement] = []
    is_script, start = False, 0
    for end in (*(each.start() for each in outermost(_SEMICOLON, mask, 0, len(mask))), len(mask)):
        while first := _FIRST_WORD.match(mask, start, end):
            word, start = first[1].upper(), first.start(1)
            if word == "REPLACE" and _REPLACE_TABLE.match(mask, start):
                word = "CREATE"
            if end > MOST_CHARACTERS or len(found) > MOST_STATEMENTS:
                return [*found, Statement(UNREAD, start, end if word in QUERIES else start)], is_script
            is_script |= word in CONDITIONS or (word == "DECLARE" and dialect != "bigquery")
            if word not in QUERIES and (opening := _OPENS_BLOCK.match(mask, start, end)):
                is_script, start = True, opening.end()
            elif word in CONDITIONS and (then := next(outermost(_ENDS_CONDITION, mask, start, end), None)):
                found.append(Statement(word, start, then.start()))
                start = then.end()
            elif word == "DELIMITER" or _has_open_body(mask, start, end):
                return [*found, Statement(UNREAD, start, start)], True
            elif (head := _HOLDS_NO_STATEMENT.match(mask, start, end)) and (
                following := next(outermost(_ANOTHER_STATEMENT, mask, head.end(), end), None)
            ):
                found.append(Statement(word, start, following.start(), lacks_semicolon=True))
                start = following.start()
            else:
                found.append(Statement(word, start, end))
                break
        start = end + 1
    return found, is_script


def _has_open_body(mask: str, start: int, end: int) -> bool:
    routine = _ROUTINE.match(mask, start, end)
    return bool(routine and any(outermost(_PROCEDURE_BODY if routine[1][0] in "pP" else _BODY, mask, start, end)))


def outermost(pattern: re.Pattern[str], mask: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Yield the matches that are in no round bracket."""
    depth = 0
    for found in pattern.finditer(mask, start, end):
        depth += mask.count("(", start, found.start()) - mask.count(")", start, found.start())
        start = found.start()
        if depth <= 0:
            yield found


_SUBQUERY = words(r"\(\s*(?:SELECT|WITH|FROM|INSERT|UPDATE|DELETE)\b")
_ROUND_BRACKET = regex(r"[()]")


def subqueries(mask: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield where each query in brackets starts and ends, without those inside another."""
    while opening := _SUBQUERY.search(mask, start, end):
        depth, start = 0, end
        for bracket in _ROUND_BRACKET.finditer(mask, opening.start(), end):
            depth += 1 if bracket[0] == "(" else -1
            if not depth:
                start = bracket.start()
                break
        yield opening.start() + 1, start


QUERIES = frozenset({"SELECT", "WITH", "(", "FROM", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE"})
"""The first words of the statements that sqlglot reads for us."""

_PART = r'(?:"_*+"|[\w#][\w$#]*+(?:-\w++)*+)'
NAME = words(
    r"\s*+(?:ONLY )?+(?!IDENTIFIER\s*\(|(?:ALL|FIRST|LOCAL|DIRECTORY|TOP|IF|AS|SELECT|INTO|FROM)\s)"
    rf"({_PART}(?:\s*\.+\s*{_PART})*+)(?![{{%.:])(?:\s*\*)?(?P<comma>\s*,)?"
)
_TABLE = r"(?:(?:EXTERNAL|FOREIGN|DYNAMIC|SNAPSHOT|ICEBERG|MATERIALIZED) )?(?:TABLE|VIEW)\b(?! (?:FUNCTION|LOG ON)\b)"
STREAM = words(r"CREATE (?:OR \w+ )?STREAM\b(?: IF NOT EXISTS\b)?")
_REFRESHES = "REFRESH (?:MATERIALIZED VIEW|STREAMING TABLE)"
REFRESH = words(rf"{_REFRESHES}\b|ALTER DYNAMIC TABLE \S+ REFRESH\b")
_CREATE = r"CREATE (?:(?:(?!(?:AS|ON|FOR|FUNCTION|PROCEDURE|TRIGGER|STREAM|PUBLICATION)\b)[^\s(]++) ){0,12}?"
_WRITES = [
    (STREAM, Access.CREATE),
    (words(rf"(?:{_CREATE}{_TABLE}|CREATE MODEL) IF NOT EXISTS\b"), Access.CREATE),
    (words(r"CREATE (?:OR REPLACE )?MODEL\b(?! \S+ FROM\b)"), Access.REPLACE),  # BigQuery's, and not Redshift's
    (words(rf"{_CREATE}{_TABLE}|(?:REPLACE|UNDROP|RESTORE) TABLE\b"), Access.REPLACE),
    (words(r"TRUNCATE(?: TABLE\b)?(?: IF EXISTS\b)?"), Access.REPLACE),
    (words(rf"{_REFRESHES}(?: CONCURRENTLY\b)?(?: IF EXISTS\b)?"), Access.CHANGE),
    (words(r"(?:LOAD DATA|INSERT) OVERWRITE(?: INTO\b)?(?: TEMP\w*)?(?: TABLE\b)?"), Access.REPLACE),
    (words(r"LOAD DATA\b[^(]*?\bOVERWRITE INTO TABLE\b"), Access.REPLACE),
    (words(rf"DROP (?:TEMPORARY )?{_TABLE}(?: IF EXISTS\b)?"), Access.DROP),
    (words(rf"ALTER {_TABLE}(?: IF EXISTS\b)?|(?:MSCK )?REPAIR TABLE\b|RENAME TABLE\b"), Access.CHANGE),
    (words(r"LOAD (?:DATA|XML)\b[^(]*?\bINTO(?: TEMP\w*)?(?: TABLE\b)?|COPY(?: INTO\b| BINARY\b)?"), Access.CHANGE),
    (words(r"(?:INSERT|REPLACE|MERGE)(?: \w+){0,2}? INTO(?: TABLE\b)?"), Access.CHANGE),
    (words(r"(?:INSERT|MERGE|UPDATE)(?= [\w-]+\.| \")"), Access.CHANGE),  # a bare name may be an alias
    (words(r"DELETE FROM\b"), Access.DELETE),
]
_TEMPORARY = words(r"\b(?:TEMP|TEMPORARY|VOLATILE)\b")
_SOURCE = words(
    r" (?:(?:DEEP|SHALLOW) )?(?:CLONE|COPY(?! GRANTS)|APPEND FROM|AS TABLE"
    r"|ATTACH PARTITION|EXCHANGE PARTITION \S+ WITH TABLE)\b"
)
_LIKE = words(rf" (?:LIKE\b|(?:COPY GRANTS )?ON {_TABLE})")  # the second is of a stream
_AMONG_COLUMNS = words(r"[(,]\s*LIKE\b|(?<=[\w)\]])(?<!COLUMN) REFERENCES\b|\)\s*INHERITS\s*\(")
_AS = words(r"\bAS\b")
_PARTITION_OF = words(r" PARTITION OF\b")
_SET_SCHEMA = words(r" SET SCHEMA\b")
_EXPORT = words(r"\s*(?:\([^()]*\)\s*)?TO\b")
_LOCATION = words(r"\s*'_*'\s*FROM\b")
_RENAME = words(r" (?:RENAME (?:TO|AS)|TO)\b")
_SWAP = words(r" SWAP WITH\b")
_SOME_ROWS = words(r" (?:OVERWRITE )?PARTITIONS?\s*\(")


class Named(Struct, frozen=True, gc=False):
    """A table's name among a statement's first words."""

    span: tuple[int, int]
    access: Access
    is_temporary: bool = False
    renames: tuple[int, int] | None = None  # the old name
    is_schema: bool = False  # `span` is only the schema that the table is moved to


def named_by(statement: Statement, mask: str) -> list[Named] | None:
    """Return the tables after a statement's first words, or None if it is of a kind that names none there."""
    word, start, end = statement.word, statement.start, statement.end
    heads = ((pattern.match(mask, start, end), access) for pattern, access in _WRITES)
    head, access = next((each for each in heads if each[0]), (None, Access.READ))
    if not head:
        return None

    def name_after(pattern: re.Pattern[str], at: int) -> re.Match[str] | None:
        found = pattern.match(mask, at, end)
        return found and NAME.match(mask, found.end(), end)

    named: list[Named] = []
    if word == "COPY" and (source := name_after(_LOCATION, head.end())):
        return [Named(source.span(1), Access.READ)]
    name = NAME.match(mask, head.end(), end)
    while name:
        this, after = name.span(1), name.end(1)
        if word == "COPY" and _EXPORT.match(mask, after, end):
            return [Named(this, Access.READ)]
        if word in ("ALTER", "RENAME") and (new := name_after(_RENAME, after) or name_after(_SET_SCHEMA, after)):
            target = Named(new.span(1), Access.REPLACE, False, this, bool(_SET_SCHEMA.match(mask, after, end)))
            named += [Named(this, Access.READ), target, Named(this, Access.MOVE)]
            name = new
        elif other := name_after(_SWAP, after):
            steps = (Access.READ, Access.MOVE, Access.REPLACE)
            named += [Named(each, how) for how in steps for each in (this, other.span(1))]
        else:
            if source := name_after(_SOURCE, after):
                named.append(Named(source.span(1), Access.READ))
            elif word == "CREATE" and (parent := name_after(_PARTITION_OF, after)):
                named.append(Named(parent.span(1), Access.PARTITION))
            elif word in ("CREATE", "ALTER"):
                query = next(outermost(_AS, mask, after, end), None)
                clauses = _AMONG_COLUMNS.finditer(mask, after, query.start() if query else end)
                inner = (NAME.match(mask, each.end(), end) for each in clauses)
                named += [Named(each.span(1), Access.SHAPE) for each in (name_after(_LIKE, after), *inner) if each]
            is_partial = access is Access.REPLACE and word != "CREATE" and _SOME_ROWS.match(mask, after, end)
            named.append(Named(this, Access.CHANGE if is_partial else access, bool(_TEMPORARY.search(head[0]))))
        is_list = name["comma"] and word in ("DROP", "TRUNCATE", "RENAME")
        name = NAME.match(mask, name.end(), end) if is_list else None
    return named


_NEEDS_TABLE = words(
    rf"(?:CREATE|DROP) (?:\w+ ){{0,4}}?(?:INDEX|POLICY|TRIGGER)\b[^(]*?\bON(?: TABLE\b)?(?! (?:ALL|DATABASE)\b)"
    r"|(?:REINDEX|OPTIMIZE) TABLE\b|OPTIMIZE\b|CREATE STATISTICS\b[^;]*?\bFROM\b"
    r"|VACUUM(?:\s*\([^()]*\)| (?:FULL|FREEZE|VERBOSE|ANALYZE|REINDEX|RECLUSTER|(?:SORT|DELETE) ONLY)\b)*+"
    rf"|COMMENT (?:IF EXISTS )?ON (?:{_TABLE}|(?P<column>COLUMN)\b)"
    rf"|(?:GRANT|REVOKE)\b[^;]*?\bON(?: {_TABLE}|(?= [^\s,]+(?:\s*,| TO\b| FROM\b)))"
    r"|ANALYZE(?: VERBOSE\b| TABLE\b)?+"
    r"(?! (?:COMPRESSION|TABLES|LOCAL|NO_WRITE_TO_BINLOG|SELECT|UPDATE|DELETE|FORMAT)\b)"
)


def needed_by(statement: Statement, mask: str) -> Iterator[Named]:
    """Yield the tables that a statement such as CREATE INDEX or GRANT is about."""
    head = _NEEDS_TABLE.match(mask, statement.start, statement.end)
    name = head and NAME.match(mask, head.end(), statement.end)
    while head and name:
        end = mask.rfind(".", *name.span(1)) if head["column"] else name.end(1)
        if end > 0:
            yield Named((name.start(1), end), Access.SHAPE)
        name = NAME.match(mask, name.end(), statement.end) if name["comma"] else None
