"""Find the mistakes in a query that parses: a misspelt name of a WITH query, and an INSERT with too few values."""

from collections.abc import Sequence

from sqlglot import exp

from dagsmith.diagnostics.suggest import counted, obvious_match
from dagsmith.model.tables import Access
from dagsmith.sql.syntax import SyntaxProblem
from dagsmith.sql.trees import has_unknown_name, start_of

# On Databricks, a function such as `explode` gives several columns.
_ONE_COLUMN_FOR_EACH = ("bigquery", "postgres", "redshift", "snowflake", "mysql", "athena")


def slip_in(tree: exp.Expr, tables: Sequence[tuple[exp.Table, Access]], dialect: str) -> SyntaxProblem | None:
    """Return the first such mistake. A misspelt name of a WITH query is among `tables`, as if it were a table."""
    if tree.args.get("with_") or (tree.expression and tree.expression.args.get("with_")):
        short = [table for table, access in tables if access is Access.READ and not table.args.get("db")]
        if short and (problem := _misspelt_cte(tree, short)):
            return problem
    if not isinstance(tree, exp.Insert | exp.Merge) or dialect not in _ONE_COLUMN_FOR_EACH:
        return None
    inserts = tree.find_all(exp.Insert) if isinstance(tree, exp.Merge) else [tree]
    return next(filter(None, map(_uneven_insert, inserts)), None)


def _misspelt_cte(tree: exp.Expr, short: list[exp.Table]) -> SyntaxProblem | None:
    """Return a table whose name is a typo away from that of a WITH query which nothing reads."""
    ctes = {each.alias.lower(): each for each in tree.find_all(exp.CTE) if isinstance(each.this, exp.Query)}
    for table in tree.find_all(exp.Table) if ctes else ():
        ctes.pop("" if table.db else table.name.lower(), None)
    for table in short:
        name = table.name.lower()
        if meant := obvious_match(name, ctes):
            message = f"`{table.name}` is not in the WITH clause, and nothing reads `{ctes[meant].alias}`"
            advice = f"did you mean `{ctes[meant].alias}`?"
            return SyntaxProblem(start_of(table), start_of(table) + len(name), message, advice, False)
    return None


def _uneven_insert(insert: exp.Expr) -> SyntaxProblem | None:
    target, source = insert.this, insert.expression
    while isinstance(source, exp.SetOperation | exp.Subquery) and not source.args.get("by_name"):
        source = source.this
    rows = source.expressions if isinstance(source, exp.Values) else [source]
    is_in_a_merge = isinstance(target, exp.Tuple)
    has_names = is_in_a_merge or (isinstance(target, exp.Schema) and isinstance(target.this, exp.Table))
    names = target.expressions if has_names else []
    if not names or any(map(_may_be_several, names)):
        return None
    for row in (each for each in rows if isinstance(each, exp.Select | exp.Tuple) and not each.args.get("kind")):
        given = row.expressions
        is_a_whole_row = len(given) == 1 and isinstance(given[0], exp.Placeholder)  # as in `VALUES %s`
        if 0 < len(given) != len(names) and not (is_a_whole_row or any(map(_may_be_several, given))):
            columns, values = counted(len(names), "column"), counted(len(given), "value")
            message = f"this INSERT names {columns}, but gives {values}"
            advice = "give one value for each column, in the same order"
            at = start_of(names[0] if is_in_a_merge else target.this)
            return SyntaxProblem(at, at + 1, message, advice, False)
    return None


def _may_be_several(item: exp.Expr) -> bool:
    """Whether one item of a list may be several columns: it has a `*`, or something that only a run knows."""
    return has_unknown_name(item) or any(not isinstance(star.parent, exp.Count) for star in item.find_all(exp.Star))
