"""Find the tables in the syntax tree of a query or a change."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from sqlglot import exp

from dagsmith.model.tables import Access
from dagsmith.regex import regex
from dagsmith.sql.names import Name, table_name
from dagsmith.sql.tokens import UNKNOWN_PART


def name_of(table: exp.Table, dialect: str) -> tuple[Name, str]:
    """Return a table's name and partition. The name is empty for a function, a stage or a placeholder."""
    written = []
    for part in table.parts:
        if not isinstance(part, exp.Identifier) or part.args.get("temporary"):
            return (), ""
        written.append((part.this, bool(part.args.get("quoted"))))
    if table.args.get("catalog") and not table.args.get("db") and dialect != "bigquery":
        written.insert(1, ("", False))
    return table_name(written, dialect)


def has_unknown_name(node: exp.Expr) -> bool:
    """Whether it holds a name that only a run knows. That may stand for any SQL, such as several columns."""
    return any(UNKNOWN_PART in each.name for each in node.find_all(exp.Identifier))


def cte_of(table: exp.Table, dialect: str) -> exp.CTE | None:
    """Return the query of a WITH clause that this name stands for."""
    if table.args.get("db"):
        return None
    name, inside = table.name.lower(), None
    child: exp.Expr = table
    while node := child.parent:
        if isinstance(node, exp.With):
            inside = child
        elif clause := node.args.get("with_"):
            ctes = clause.expressions
            if child is clause and inside and inside.index is not None and not clause.args.get("recursive"):
                # A query sees those before it. Some dialects let it see itself without the word RECURSIVE.
                sees_itself = dialect not in ("bigquery", "postgres") and isinstance(inside.this, exp.Union)
                ctes = ctes[: inside.index + sees_itself]
            if found := next((cte for cte in ctes if cte.alias.lower() == name), None):
                return found  # type: ignore[no-any-return]
        child = node
    return None


def is_array(table: exp.Table, dialect: str) -> bool:
    """Whether the name is a path from an earlier source, as `o.items` is in `FROM mart.orders AS o, o.items`."""
    if dialect not in ("bigquery", "redshift", "") or not table.args.get("db") or table.meta_get("quoted_table"):
        return False
    first = table.parts[0].name.lower()
    child: exp.Expr = table
    while node := child.parent:
        for source in () if isinstance(child, exp.With) else _sources(node):
            if source is child or source.parent is child:
                break
            alias = source.args.get("alias")
            names = [source.alias_or_name, *(each.name for each in alias.columns)] if alias else [source.name]
            if first in map(str.lower, names) and (alias or dialect == "bigquery"):
                return True
        child = node
    return False


def _sources(node: exp.Expr) -> Iterator[exp.Expr]:
    """Yield the sources that a query or a change has in its own clauses, in their order."""
    args = node.args
    own = [node] if isinstance(node, exp.Table | exp.Subquery) and args.get("joins") else []
    changed = [args.get("this"), args.get("using")] if isinstance(node, _CHANGES) else []
    for each in (*own, *changed, args.get("from_"), *(args.get("joins") or ())):
        for one in each if isinstance(each, list) else [each] if each else ():
            yield one.this if isinstance(one, exp.From | exp.Join) else one


MOST_TABLES = 1000  # in one statement. Finding what a name means takes longer with each.
_CHANGES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
_BUILT_IN_FUNCTION = regex(
    r"(?i)^(?:ml|ai|obj|sys|system|snowflake)\.|(?:^|\.)(?:information_schema\.|pg_|(?:set|next|curr)val$|set_config$)"
)
_VARIABLES = (exp.DynamicIdentifier, exp.Parameter, exp.Placeholder)
_NOW = (exp.CurrentTimestamp, exp.CurrentDatetime, exp.CurrentDate)
_HOLD_NO_TABLE = {exp.Column, exp.Identifier, exp.Literal, exp.Lock, exp.JoinHint, exp.Hint, exp.Reference}


class Found(Struct):
    """The tables of one statement."""

    tables: list[tuple[exp.Table, Access]]  # those that are read come first
    are_all: bool
    gap: str = ""  # why they are not all, if we can say


def tables_in(tree: exp.Expr, dialect: str) -> Found:
    """Return the tables of a query or a change."""
    tables: list[exp.Table] = []
    writers: list[exp.Expr] = []
    calls: list[exp.Expr] = []  # in FROM
    has_ctes, are_all = False, True
    nodes: list[Any] = [tree]
    for node in nodes:  # several times quicker than `tree.walk()`
        if (kind := type(node)) in _HOLD_NO_TABLE:
            continue
        if kind is exp.Table:
            tables.append(node)
        elif kind is exp.With:
            has_ctes = True
        elif kind in _CHANGES or kind is exp.Into:
            writers.append(node)
        elif kind is exp.Command:
            return Found([], False)
        elif kind is exp.TableFromRows or kind is exp.Lateral:
            calls.append(node.this)
            are_all &= kind is exp.Lateral or isinstance(node.this, exp.Func | exp.Dot)  # and not a name in a string
        for value in node.args.values():
            if type(value) is list:
                nodes += [each for each in value if isinstance(each, exp.Expr)]
            elif value and isinstance(value, exp.Expr):
                nodes.append(value)
    if len(tables) > MOST_TABLES:
        return Found([], False)
    written = [pair for writer in writers for pair in _written_by(writer)]
    written.sort(key=lambda each: start_of(each[0]))
    skipped = {id(table) for table, _ in written}
    are_all &= not any(map(_is_dynamic, tables))
    read = [
        (table, Access.READ)
        for table in sorted(tables, key=start_of)
        if id(table) not in skipped
        and not _is_other(table)
        and not (has_ctes and cte_of(table, dialect))
        and not is_array(table, dialect)
    ]
    # In `WITH moved AS (DELETE ... RETURNING *)`, the rest of the statement reads the deleted rows.
    read += [(table, Access.READ) for table, _ in written if _passes_rows_on(table.parent)]
    calls += [each for each in tables if type(each.this) is not exp.Identifier]
    has_a_schema = any("." in _function_name(each) for each in calls)  # without one, it is most likely built in
    if has_a_schema or _only_calls(tree, dialect):
        return Found(read + written, False, "this query calls a function, which may use any table")
    if any(map(_hides_its_target, writers)):
        return Found(read + written, False, "a column after `SET` does not say which of the joined tables it is in")
    return Found(read + written, are_all)


def _passes_rows_on(writer: exp.Expr | None) -> bool:
    is_named = isinstance(writer, exp.Delete | exp.Update) and isinstance(writer.parent, exp.CTE)
    return bool(writer and is_named and writer.args.get("returning"))


def _function_name(node: exp.Expr) -> str:
    """Return the name of a function with its schema, or "" if the node is no call or the database supplies it."""
    parts = node.parts if isinstance(node, exp.Table) else list(node.flatten()) if type(node) is exp.Dot else [node]
    name = ".".join(each.name for each in parts) if parts and type(parts[-1]) is exp.Anonymous else ""
    return "" if _BUILT_IN_FUNCTION.search(name) else name


def _only_calls(tree: exp.Expr, dialect: str) -> bool:
    """Whether it is like `SELECT refresh_orders()`, which does in PostgreSQL what `CALL` does elsewhere."""
    is_bare = type(tree) is exp.Select and not tree.args.get("from_") and dialect in ("postgres", "")
    return is_bare and any(_function_name(each.unalias()) for each in tree.expressions)


def start_of(table: exp.Table) -> int:
    """Return the offset of its name in the SQL."""
    first = table.args.get("catalog") or table.args.get("db") or table.this
    return int(first.meta_get("start") or 0) if isinstance(first, exp.Expr) else 0


def _is_dynamic(table: exp.Table) -> bool:
    """Whether a placeholder, a variable or a string tells what is read."""
    this = table.this
    is_remote = isinstance(this, exp.Anonymous) and this.name.upper() in ("EXTERNAL_QUERY", "DBLINK", "OPENQUERY")
    has_variable = any(isinstance(part, _VARIABLES) for part in table.parts)
    return is_remote or (has_variable and not isinstance(table.parent, exp.Into))


def _is_other(table: exp.Table) -> bool:
    """Whether the name is only an argument, or points at a source as `o` does in `DELETE o FROM mart.orders AS o`."""
    parent = table.parent
    is_target = table.arg_key == "tables" or (isinstance(parent, exp.Update) and not table.args.get("joins"))
    return is_target or (isinstance(parent, exp.Func) and not isinstance(parent, exp.TableArgument))


def _hides_its_target(writer: exp.Expr) -> bool:
    """Whether it is like MySQL's `UPDATE a JOIN b ... SET total = 0`, which changes the table that has `total`."""
    joins = writer.this.args.get("joins") or () if isinstance(writer, exp.Update) and writer.this else ()
    has_two = any(isinstance(join.this, exp.Table) for join in joins)
    return has_two and any(isinstance(each.this, exp.Column) and not each.this.table for each in writer.expressions)


def _written_by(writer: exp.Expr) -> Iterator[tuple[exp.Table, Access]]:
    this = writer.this.this if isinstance(writer.this, exp.Schema) else writer.this
    targets = [each for each in writer.args.get("tables") or [this] if isinstance(each, exp.Table)]
    if not targets:
        return
    is_whole = isinstance(writer, exp.Into) or (
        writer.args.get("overwrite") and not (this.args.get("partition") or writer.args.get("partition"))
    )
    sources = {
        each.alias_or_name.lower(): each
        for source in _sources(writer)
        for each in (source, *(join.this for join in source.args.get("joins") or ()))
        if isinstance(each, exp.Table) and isinstance(writer, exp.Update | exp.Delete)
    }
    if isinstance(writer, exp.Update) and this.args.get("joins"):  # MySQL changes the tables that SET names
        owners = [each.this.table.lower() for each in writer.expressions if isinstance(each.this, exp.Column)]
        unnamed = [] if _hides_its_target(writer) else targets
        targets = [sources[each] for each in owners if each in sources] or unnamed
    for target in targets:
        is_alias = not (target.db or target.alias)
        table = sources.get(target.name.lower(), target) if is_alias else target
        if isinstance(writer, exp.Insert | exp.Into) or not cte_of(table, ""):
            yield table, Access.REPLACE if is_whole else _how_it_changes(writer)


def _how_it_changes(writer: exp.Expr) -> Access:
    if isinstance(writer, exp.Update):
        return Access.MARK if _records_progress(writer) else Access.UPDATE
    return Access.DELETE if type(writer) is exp.Delete else Access.CHANGE


def _records_progress(update: exp.Expr) -> bool:
    """Whether it is like `SET seen = now()` or `SET done = 1 WHERE done = 0`. No value may come from a column."""
    pairs = [each for each in update.expressions if isinstance(each, exp.EQ)]
    if any(pair.expression.find(exp.Column, exp.Select) for pair in pairs):
        return False
    where = update.args.get("where")
    tested = where.find_all(exp.Column) if where else ()
    states = {each.name.lower() for each in tested if not isinstance(each.parent, exp.Is)}
    values = (node for pair in pairs for node in pair.expression.walk())
    return any(pair.this.name.lower() in states for pair in pairs) or any(map(_is_of_this_run, values))


def _is_of_this_run(node: exp.Expr) -> bool:
    is_call = isinstance(node, exp.Anonymous) and node.name.upper() in ("NOW", "GETDATE", "SYSDATE")
    return is_call or isinstance(node, _NOW) or UNKNOWN_PART in node.name
