"""Read the text of a query: the tables that it uses, and its syntax errors.

This module imports sqlglot, which is slow, so import it only once there is a query to read.
"""

from msgspec.structs import replace
from sqlglot import exp

from dagsmith.model.tables import ANY_TEXT, Access, Columns, Table, View
from dagsmith.regex import regex
from dagsmith.sql import syntax, trees
from dagsmith.sql.columns import ColumnReader
from dagsmith.sql.names import SETS_NAMESPACE, Name, is_system, namespace_after, table_name, written_parts
from dagsmith.sql.parsing import parse
from dagsmith.sql.readings import Mention, Namespace, Reading, TextGap
from dagsmith.sql.slips import slip_in
from dagsmith.sql.statements import (
    CONDITIONS,
    QUERIES,
    REFRESH,
    STREAM,
    UNREAD,
    Named,
    Statement,
    named_by,
    needed_by,
    outermost,
    statements_in,
    subqueries,
    words,
)
from dagsmith.sql.syntax import SyntaxProblem as SyntaxProblem
from dagsmith.sql.tokens import OPEN, masks
from dagsmith.sql.tokens import UNKNOWN_PART as UNKNOWN_PART
from dagsmith.sql.unparsed import plain_names


def read_sql(sql: str, dialect: str) -> Reading:
    """Read rendered SQL. The result depends on nothing else, and holds no syntax tree."""
    if sql.startswith("\ufeff"):
        sql = " " + sql[1:]
    if dialect in _NAMES_IN_STRINGS and "('" in sql:
        sql = _IDENTIFIER.sub(lambda found: found[1] + found[2].center(len(found[0]) - len(found[1])), sql)
    ranked = []
    for mask in masks(sql, dialect):
        reading = _Reader(sql, mask, dialect).read()
        if reading.complete and not reading.problems:
            return reading
        ranked.append(((bool(reading.problems), mask.endswith(OPEN)), reading))
    return min(ranked, key=lambda each: each[0])[1]


_MAKING = (Access.CREATE, Access.REPLACE)
_NAMES_IN_STRINGS = ("snowflake", "databricks", "")
_IDENTIFIER = words(
    r"""(\b(?:FROM|JOIN|INTO|UPDATE|USING|TABLE|VIEW|EXISTS|SCHEMA|DATABASE|CATALOG) )IDENTIFIER\('([\w."`]+)'\)"""
)
_TABLE_CHANGES = words(r"\btable_changes\s*\(\s*(?:'(_+)'\s*,)?")
_SETS_PATH = words(r"\bset_config\s*\(\s*'search_path'")
_UNPARSED = "this statement could not be parsed"
_UNREADABLE = "this statement could not be read in full"
_DYNAMIC = "only a run knows this part of the query"
_REASONS = {"CALL": "a procedure may use any table", **dict.fromkeys(("EXEC", "EXECUTE"), _DYNAMIC)}
_LEGACY = words(r"\A\s*#legacySQL|\b(?:FROM|JOIN)(?: EACH)?[\s(]*(?:\w+\s*\(\s*)?\[[\w-]+[.:]")
_LEGACY_NAME = regex(r"\[([\w-]+[.:][\w.:$@-]+)\]")
# The letters of SELECT may be in any order, so that a typo there is reported.
_QUERY_AFTER_AS = words(r"\bAS(?=[\s(]*(?:[SELCT]{5,7}|WITH|FROM)\b)|(?=\b(?:SELECT|WITH \S+ AS\s*\()|\(\s*SELECT\b)")
_HIDDEN_QUERY = words(r"\b(?:SELECT|EXECUTE)\b")
_QUOTED_CODE = words(r"(?:UNLOAD\s*\(|DO(?: LANGUAGE plpgsql)?)\s*('_*')")
_NO_NAME = regex(r"[/{%,]")  # a path, as in delta.`/data/orders`, or a placeholder
_DELIMITER = regex(r"\$\w*\$|'")
_UNKNOWN_VALUE = words(rf"(?:[=<>]|\b(?:LIMIT|OFFSET|INTERVAL|BETWEEN|LIKE))\s*{UNKNOWN_PART}(?![\w.-])")
_ACTS = words(r"\b(?:SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|CREATE|DROP|TRUNCATE|EXEC|EXECUTE|CALL)\b")
_TEMPORARY_FUNCTION = words(r"CREATE (?:OR REPLACE )?TEMP\w* (?:\w+ )?FUNCTION\b")
_VIEW = words(r"\b(?:(?P<materialized>MATERIALIZED )?VIEW|(?P<fed>DYNAMIC|STREAMING) TABLE)(?: IF NOT EXISTS)?\s*\Z")
_MOVES_A_SCHEMA = words(r"(?:ALTER|CREATE)(?: \w+){0,3}? (?:SCHEMA|DATABASE) [^;(]*?\b(?:SWAP WITH|RENAME TO|CLONE)\b")
_INDEX = words(r"CREATE (?:UNIQUE )?INDEX\b")
_RUNS_SUBQUERIES = words(rf"{_TEMPORARY_FUNCTION.pattern}|CREATE MODEL \S+ FROM\s*\(")
_QUERIES_TABLES = words(r"EXPORT DATA\b|CREATE (?:OR REPLACE )?MODEL (?!\S+ FROM\s*\()")
_WITH_EXPRESSIONS = (*CONDITIONS, "DECLARE", "SET", "LET", "ASSERT", "RETURN", "UNTIL", "RAISE")
_USE_NO_ROWS = (
    "CREATE ALTER DROP BEGIN START COMMIT ROLLBACK END SAVEPOINT RELEASE USE RESET UNSET GRANT REVOKE COMMENT ANALYZE "
    "VACUUM OPTIMIZE REINDEX CLUSTER REFRESH SHOW DESCRIBE DESC LOCK UNLOCK BREAK LEAVE CONTINUE ITERATE NULL PRAGMA"
)


class _Reader:
    def __init__(self, sql: str, mask: str, dialect: str) -> None:
        self.sql, self.mask, self.dialect = sql, mask, dialect
        self.mentions: list[Mention] = []
        self.problems: list[SyntaxProblem] = []
        self.complete = True
        self.is_script = False
        self.temporary: set[Name] = set()
        self.made: set[Name] = set()  # in a selected schema
        self.columns = ColumnReader(mask, dialect, self.stored_table)
        self.result: Columns | None = None
        self.gap: TextGap | None = None
        self.namespace: Namespace | None = None

    def read(self) -> Reading:
        sql, mask = self.sql, self.mask
        is_legacy = self.dialect in ("bigquery", "") and bool(
            ("[" in mask and _LEGACY.search(mask)) or _LEGACY.match(sql)
        )
        if is_legacy and self.dialect:
            self.sql = _LEGACY_NAME.sub(r"`\1`", sql)
            self.mask = next(masks(self.sql, self.dialect))
        elif problem := syntax.unclosed(sql, mask, self.dialect):
            return Reading(
                problems=() if syntax.ANY_SQL.search(sql) else (problem,),
                complete=False,
                gap=TextGap(problem.start, _UNPARSED, may_be_a_mistake=True),
            )
        statements, is_script = statements_in(self.mask, self.dialect)
        self.is_script = self.columns.is_script = self.is_script or is_script
        for statement in statements:
            self.read_statement(statement)
            if statement.lacks_semicolon and self.dialect not in ("", "mssql"):  # SQL Server needs none
                advice = "end the statement before it with `;`"
                self.problems.append(
                    SyntaxProblem(statement.end, statement.end + 1, "another statement starts here", advice, False)
                )
            if not self.complete:
                self.add_gap(statement.start, _REASONS.get(statement.word, _UNREADABLE))
        if UNKNOWN_PART in mask and (
            part := syntax.ANY_SQL.search(_UNKNOWN_VALUE.sub(lambda each: " " * len(each[0]), mask))
        ):
            self.add_gap(part.start(), _DYNAMIC)
        if "search_path'" in sql and (call := _SETS_PATH.search(sql)):
            self.add_gap(call.start(), "it is not known which schema this selects")
        if is_legacy:
            return Reading(tuple(self.mentions), complete=False, gap=TextGap(0, "legacy SQL is not read in full"))
        wanted = () if self.problems else tuple(self.columns.wanted.values())
        mentions = tuple(map(self.with_known_schema, self.mentions))
        return Reading(mentions, tuple(self.problems), self.complete, wanted, self.result, self.gap, self.namespace)

    def add_gap(self, at: int, reason: str, may_be_a_mistake: bool = False) -> None:
        self.complete, self.gap = False, self.gap or TextGap(at, reason, may_be_a_mistake)

    def read_statement(self, statement: Statement) -> None:
        first = len(self.mentions)
        tree = self.add_tables(statement)
        self.mentions[first:] = dict.fromkeys(self.mentions[first:])
        if tree is None:
            columns = self.columns.read_unparsed(self.mask[statement.start : statement.end])
        else:
            columns = self.columns.read(tree)
        written = [at for at in range(first, len(self.mentions)) if self.mentions[at].access.is_write]
        self.result = None if written else columns
        for at in written if len(written) == 1 or tree is None else ():
            self.mentions[at] = replace(self.mentions[at], columns=columns)

    def stored_table(self, node: exp.Table) -> Table | None:
        name, _ = trees.name_of(node, self.dialect)
        wholes = [self.namespace.completed(name, is_new) for is_new in (True, False)] if self.namespace else [name]
        stored = next((each.parts for each in reversed(self.mentions) if each.parts in wholes), None)
        return Table(stored) if stored and name not in self.temporary else None

    def add_tables(self, statement: Statement) -> exp.Expr | None:
        """Note what a statement reads and writes. Return its tree, if sqlglot can read it."""
        start, end, mask = statement.start, statement.end, self.mask
        match statement.word:
            case word if word in QUERIES:
                if tree := self.add_query(start, end):
                    return tree
                self.add_targets(statement, named_by(statement, mask))
            case _ if not self.is_script and (typo := syntax.misspelt_start(mask, statement)):
                self.problems.append(typo)
                self.complete = False
            case "USE" | "SET" | "RESET" if setting := SETS_NAMESPACE.match(mask, start, end):
                self.use((setting["kind"] or setting["setting"] or "").lower(), start, setting.end(), end)
            case "REFRESH" | "ALTER" if REFRESH.match(mask, start, end):
                self.add_whole(statement, is_refresh=True)
            case "TRUNCATE":
                self.add_whole(statement, is_truncate=True)
            case "CREATE" | "ALTER" if (named := named_by(statement, mask)) is not None:
                return self.add_definition(statement, named)
            case "CREATE" | "EXPORT" if _QUERIES_TABLES.match(mask, start, end):
                self.add_query_after_as(statement)
            case "UNLOAD" | "DO" if code := _QUOTED_CODE.match(mask, start, end):
                self.add_quoted(self.sql[code.start(1) : code.end(1)])
            case word if word in _WITH_EXPRESSIONS and any(outermost(_ACTS, mask, start, end)):
                self.complete = False
            case word if word in ("COPY", "UNLOAD", *_WITH_EXPRESSIONS) or _RUNS_SUBQUERIES.match(mask, start, end):
                self.add_subqueries(statement)
            case _:
                self.add_other(statement)
                return self.tree_of(statement) if _INDEX.match(mask, start, end) else None
        return None

    def add_targets(self, statement: Statement, named: list[Named] | None) -> None:
        """Note the tables after a statement's first words. An empty list means that their names could not be read."""
        self.complete &= named != []
        for each in named or ():
            self.add_named(each, is_new=statement.word == "CREATE" and each.access in _MAKING)

    def add_definition(self, statement: Statement, named: list[Named]) -> exp.Expr | None:
        """Note a statement that creates or alters a table, and return its tree."""
        if STREAM.match(self.mask, statement.start, statement.end):
            self.add_gap(statement.start, "the tasks that read a stream are not known to read its table")
        tree, first = self.tree_of(statement) if named else None, len(self.mentions)
        self.add_query_after_as(statement, tree.expression if isinstance(tree, exp.Create) else None)
        last = len(self.mentions)
        self.add_targets(statement, named)
        if self.mentions[last:] and (kind := _VIEW.search(self.mask, statement.start, named[-1].span[0])):
            # BigQuery and Snowflake add the newest rows whenever a materialized view is read.
            holds_rows = kind["fed"] or (kind["materialized"] and self.dialect not in ("bigquery", "snowflake"))
            view = View(Table(self.mentions[-1].parts), bool(holds_rows))
            self.mentions[first:last] = [replace(each, defines=view) for each in self.mentions[first:last]]
        return tree

    def tree_of(self, statement: Statement) -> exp.Expr | None:
        parsed = parse(self.sql, self.mask, statement.start, statement.end, self.dialect)
        return parsed if isinstance(parsed, exp.Expr) else None

    def add_query_after_as(self, statement: Statement, known: exp.Expr | None = None) -> None:
        start, end, mask = statement.start, statement.end, self.mask
        if not (query := next(outermost(_QUERY_AFTER_AS, mask, start, end), None)):
            self.problems += [] if statement.word == "ALTER" else syntax.mistakes(mask, start, end, self.dialect)
            self.complete &= not _HIDDEN_QUERY.search(mask, start, end)
        elif (tree := self.add_query(query.end(), end, known)) and not known:
            self.columns.read(tree)

    def add_whole(self, statement: Statement, **flags: bool) -> None:
        """Note a TRUNCATE or a REFRESH, and set `flags` on the mention of each table that it names."""
        first = len(self.mentions)
        self.add_targets(statement, named_by(statement, self.mask))
        self.mentions[first:] = [replace(each, **flags) for each in self.mentions[first:]]

    def add_subqueries(self, statement: Statement) -> None:
        start, end, named = statement.start, statement.end, named_by(statement, self.mask)
        for place in subqueries(self.mask, start, end):
            # In a function, a bare name may be a parameter.
            if (tree := self.add_query(*place)) and not _TEMPORARY_FUNCTION.match(self.mask, start, end):
                self.columns.read(tree)
            named = named or None  # it names no table, as it copies the rows of a query
        self.add_targets(statement, named)

    def add_other(self, statement: Statement) -> None:
        """Note a statement that holds no query, such as DROP or GRANT."""
        if (named := named_by(statement, self.mask)) is None:
            self.complete &= statement.word in _USE_NO_ROWS.split()
            named = list(needed_by(statement, self.mask)) or None
        self.complete &= statement.word != UNREAD
        if _MOVES_A_SCHEMA.match(self.mask, statement.start, statement.end):
            self.add_gap(statement.start, "this statement moves or copies all the tables of a schema")
        self.add_targets(statement, named)

    def use(self, kind: str, statement: int, start: int, end: int) -> None:
        """Note the schema or the catalog that is selected by the text from `start` to `end`."""
        pairs = zip(self.sql[start:end], self.mask[start:end], strict=True)
        value = "".join(" " if masked == " " else written for written, masked in pairs).strip()
        if not (chosen := namespace_after(kind, value, self.dialect)):
            self.add_gap(
                statement,
                "it is not known which schema this selects" + ("" if self.dialect else " without `sql_dialect`"),
            )
        unknown = Namespace(ANY_TEXT if self.namespace and self.namespace.catalog else "", (ANY_TEXT,))
        self.namespace = (self.namespace or Namespace()).then(chosen or unknown)

    def add_query(self, start: int, end: int, known: exp.Expr | None = None) -> exp.Expr | None:
        """Note the tables and the problems of a query or a change, and return its tree."""
        problems = syntax.mistakes(self.mask, start, end, self.dialect)
        self.problems += problems
        tree = known or parse(self.sql, self.mask, start, end, self.dialect)
        if isinstance(tree, int) and syntax.ANY_SQL.match(self.mask, tree):  # it may be a clause, or nothing
            others = self.mask[:tree] + self.mask[tree:end].replace(UNKNOWN_PART, " " * len(UNKNOWN_PART), 1)
            tree = parse(self.sql, others, start, end, self.dialect)
        if not isinstance(tree, exp.Expr):
            if tree is None:
                self.add_gap(start, _UNREADABLE)
            else:
                self.add_gap(min(tree, end - 1), _UNPARSED, may_be_a_mistake=True)
            for each in plain_names(self.sql, self.mask, start, end, self.dialect):
                self.add_named(each)
            if tree is not None and not problems and not self.is_script:
                problem = syntax.failure(self.sql, self.mask, range(start, end), tree, self.dialect)
                self.problems += [problem] if problem else []
            return None
        found = trees.tables_in(tree, self.dialect)
        self.complete &= found.are_all
        if found.gap:
            self.add_gap(end - len(self.mask[start:end].lstrip()), found.gap)
        if not problems and (problem := slip_in(tree, found.tables, self.dialect)):
            self.problems.append(problem)
        for call in _TABLE_CHANGES.finditer(self.mask, start, end) if self.dialect in ("databricks", "") else ():
            if call[1]:
                self.add_named(Named(call.span(1), Access.READ))
            else:
                self.add_gap(call.start(), _DYNAMIC)
        for table, access in found.tables:
            name, partition = trees.name_of(table, self.dialect)
            if isinstance(table.parent, exp.Into):
                if self.is_script or self.dialect in ("mysql", "snowflake", "oracle"):
                    continue  # a variable
                self.temporary |= {name} if table.parent.args.get("temporary") else set()
            if name:
                self.add(name, access, partition, isinstance(table.parent, exp.Into))
        return tree

    def add_quoted(self, quoted: str) -> None:
        """Note the tables in the string after UNLOAD or DO."""
        delimiter = _DELIMITER.findall(quoted)[0]
        code = quoted[len(delimiter) : -len(delimiter)]
        code = code.replace("\\'", "'").replace("''", "'") if delimiter == "'" else code
        inner = _Reader(code, next(masks(code, self.dialect)), self.dialect)
        inner.temporary, inner.namespace, inner.is_script = self.temporary, self.namespace, True
        if not _QUOTED_CODE.search(inner.mask):
            self.mentions += inner.read().mentions
        self.complete &= inner.complete and bool(inner.mentions)

    def add_named(self, named: Named, is_new: bool = False) -> None:
        name, partition = table_name(written_parts(self.sql[slice(*named.span)]), self.dialect)
        if named.renames:
            old, _ = table_name(written_parts(self.sql[slice(*named.renames)]), self.dialect)
            if named.is_schema:
                name = (*old[:-2], *name, old[-1])
            elif len(name) == 1 and self.dialect not in ("snowflake", "mysql"):  # there it moves to the default schema
                name = (*old[:-1], *name)
            self.temporary |= {name} if old in self.temporary else set()
        if named.is_temporary:
            self.temporary.add(name)
        self.add(name, named.access, partition, is_new)

    def add(self, name: Name, access: Access, partition: str, is_new: bool) -> None:
        if name in self.temporary or is_system(name, self.dialect):
            return
        if name == ("identifier",) and self.dialect in _NAMES_IN_STRINGS:  # the function, in another's grammar
            self.complete = False
            return
        name, schemas = self.in_namespace(name, is_new)
        if self.namespace and is_system(name, self.dialect):  # as after `USE information_schema`
            return
        is_other = "" in name or _NO_NAME.search("".join(name) + partition)
        if is_other or name[-1] == ANY_TEXT:
            self.complete = False
        if not is_other and set(name) != {ANY_TEXT}:
            self.mentions.append(Mention(name, access, partition, schemas=schemas))

    def in_namespace(self, name: Name, is_new: bool) -> tuple[Name, tuple[str, ...]]:
        """Return the name as `USE` or `search_path` completes it, with the schemas that it may be in."""
        if not self.namespace:
            return name, ()
        made = self.namespace.completed(name, is_new=True)
        if is_new or made in self.made:
            self.made.add(made)
            return made, ()
        return self.namespace.completed(name), self.namespace.searched(name)

    def with_known_schema(self, mention: Mention) -> Mention:
        """Give `DROP TABLE orders` the schema in which a later `CREATE TABLE orders` makes that table."""
        first = (*mention.parts[:-2], *mention.schemas[:1], mention.parts[-1])
        is_made = mention.schemas and mention.access is Access.DROP and first in self.made
        return Mention(first, Access.DROP) if is_made else mention
