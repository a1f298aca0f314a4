"""Follow the columns of a query: those that it makes, and those that it needs of each table.

Only top-level names count. Where SQL is not understood, a source is taken to have any column, so nothing is claimed.
"""

from collections.abc import Callable, Collection, Iterable
from itertools import pairwise, product
from typing import Any

from msgspec import Struct, field
from sqlglot import exp

from dagsmith.model.tables import Columns, Star, Table
from dagsmith.regex import regex
from dagsmith.sql.readings import Wanted
from dagsmith.sql.tokens import UNKNOWN_PART
from dagsmith.sql.trees import has_unknown_name

Node = Any  # sqlglot's nodes keep their children in an untyped `args`

# What a database may supply by itself, such as `_PARTITIONTIME`, `metadata$action` and `ctid`.
_BUILT_IN = regex(
    r"_.*|@.*|.*\$.*|current_\w+|(session|system)_user|user|sys(date|timestamp)|local(time|timestamp)|utc_\w+|default"
    r"|ctid|[cx]m(in|ax)|sql_\w+|(table)?oid|(insert|delete)xid|row(id|num)?|level|ora_rowscn|connect_by_\w+|grouping__id"
)
# What a function may take as a bare word: a part of a date, a type or a form of Unicode.
_KEYWORD = regex(
    r"(iso_?|epoch_?)?(year|quarter|month|week|day|hour|minute|(milli|micro|nano)?sec(ond)?|decade|century|epoch)s?"
    r"|(day|week|year)_?of\w+|(week|year)(day|iso)|timezone\w*|\w{3,6}day|date(time)?|time(stamp)?|nfk?[cd]|utf\d+|n?(var)?char"
    r"|(big|small)?int|float|y+|yrs?|q+|qtrs?|m+|mons?|w+|wk|woy|d+|d[wy]|(iso)?do[wy]|h+|hrs?|mi|mins?|n|s+|[mun]s(ec)?"
)
_WORD = regex(r"\w+")
_DIALECTS = ("", "bigquery", "postgres", "snowflake", "redshift", "athena", "trino", "databricks", "mysql")
_STRICT_ALIASES = ("bigquery", "postgres", "athena", "trino")  # others let any clause use an alias of the SELECT list
_PLAIN_QUALIFIERS = ("bigquery", "postgres", "mysql")  # there, what comes before a dot is a source or a column
_LOADS_ADD_NO_COLUMN = ("postgres", "redshift", "mysql")
_AFTER_SELECT = ("group", "having", "qualify", "order", "distinct", "windows", "distribute", "sort", "cluster")
_PLAIN_TABLE = {"this", "db", "catalog", "alias", "joins", "sample", "only", "hints"}
_LEAVES = {exp.Literal, exp.Identifier, exp.Var, exp.Star, exp.DataType, exp.Parameter, exp.Placeholder, exp.JSONPath}
_QUERIES = {exp.Select, exp.Subquery, exp.Union, exp.Intersect, exp.Except}
_PARTITION_AND_CLUSTER = (exp.PartitionedByProperty, exp.ClusterProperty)
_MORE_COLUMNS = (
    *(exp.LikeProperty, exp.InheritsProperty, exp.PartitionedOfProperty, exp.UsingTemplateProperty, exp.Clone),
    *(exp.ExternalProperty, exp.LocationProperty),
)


class _Source(Struct):
    """The columns of a table or a subquery."""

    names: dict[str, str] = field(default_factory=dict)  # each in lower case, and as it was written
    stars: list[Star] = field(default_factory=list)
    is_open: bool = False  # it may have others
    renamed: list[tuple[str, str]] = field(default_factory=list)
    repeated: str = ""

    def add(self, other: "_Source", without: Collection[str] = ()) -> "_Source":
        self.names |= (
            {name: text for name, text in other.names.items() if name not in without} if without else other.names
        )
        for star in other.stars:
            if (kept := Star(star.table, (*star.without, *without)) if without else star) not in self.stars:
                self.stars.append(kept)
        self.is_open |= other.is_open
        self.renamed = list(dict.fromkeys(self.renamed + other.renamed))
        return self

    def add_beside(self, other: "_Source", without: Collection[str] = ()) -> None:
        """Add the columns that `*` gives, and note a name that is there already."""
        twice = [other.repeated, *(text for name, text in other.names.items() if name in self.names)]
        self.repeated = next((each for each in twice if each and each.lower() not in without), self.repeated)
        self.add(other, without)

    def columns(self, is_whole: bool = False) -> Columns | None:
        if self.is_open:
            return None
        names = tuple(self.names.values())
        return Columns(names, tuple(self.stars), tuple(self.renamed), is_whole=is_whole, repeated=self.repeated)


class _Scope(Struct):
    """What the names in one SELECT can refer to."""

    ctes: dict[str, _Source]
    outer: "_Scope | None" = None
    sources: list[_Source] = field(default_factory=list)
    by_alias: dict[str, _Source] = field(default_factory=dict)
    shared: list[str] = field(default_factory=list)  # by `USING`, so that `*` gives each of them once
    aliases: Collection[str] = ()  # of the SELECT list, while a clause that can use them is read


class ColumnReader:
    """Reads the statements of one text in order. `table_of` gives None for a name that is not of a stored table."""

    def __init__(self, sql: str, dialect: str, table_of: Callable[[Node], Table | None]) -> None:
        self.dialect, self.table_of = dialect, table_of
        self.has_unknown = UNKNOWN_PART in sql
        # sqlglot rewrites pipe syntax into queries with other scopes.
        self.is_lost = dialect not in _DIALECTS or "|>" in sql
        self.is_script = False
        self.variables: set[str] = set()
        self.temporary: dict[str, _Source] = {}
        self.wanted: dict[object, Wanted] = {}

    def read_unparsed(self, text: str) -> Columns | None:
        """Like `read`, for a statement that has no syntax tree."""
        words = _WORD.findall(text.lower()) or [""]
        self.variables.update(words if words[0] == "declare" else words[1:2] if words[0] == "for" else ())
        if words[0] in ("alter", "create", "execute", "call"):
            self.temporary |= dict.fromkeys(self.temporary, _Source(is_open=True))
        is_a_load = words[0] in ("copy", "load") and self.dialect in _LOADS_ADD_NO_COLUMN
        is_a_refresh = words[0] == "refresh" or (words[0], words[-1]) == ("alter", "refresh")
        return Columns() if is_a_load or is_a_refresh or words[0] == "truncate" else None

    def read(self, statement: Node) -> Columns | None:
        """Note what the statement needs. Return what it gives its target, or the result of a query."""
        try:
            return None if self.is_lost else self._statement(statement, _Scope(self.temporary))
        except (AttributeError, KeyError, RecursionError):  # broken SQL can give a tree with parts missing
            self.is_lost = True
            return None

    def _statement(self, statement: Node, scope: _Scope) -> Columns | None:
        if type(statement) in _QUERIES:
            made = self._query(statement, scope)
            into = statement.args.get("into")
            return self._created(into.this, made) if into else made.columns(is_whole=True)
        if isinstance(statement, exp.Insert | exp.Update | exp.Delete | exp.Merge):
            self._change(statement, self._with(statement, scope))
            return None if self.dialect == "databricks" else Columns()  # there, a write may add columns
        if isinstance(statement, exp.Create) and statement.kind in ("TABLE", "VIEW"):
            return self._create(statement, self._with(statement, scope))
        if isinstance(statement, exp.Create) and statement.kind == "INDEX":
            self._from([statement.this.args["table"]], scope)
            parts = statement.this.args["params"].args
            self._walk([parts.get("columns"), parts.get("where")], scope)
            for name in parts.get("include") or ():
                self._need(name, scope.sources)
        if isinstance(statement, exp.Alter):
            self.read_unparsed("ALTER")
            altered = _altered(statement.actions)
            for name, wanted in product(altered.dropped if altered else (), self.wanted.values()):
                if self.table_of(statement.this) in wanted.tables:
                    wanted.places.pop(name, None)  # it was still there for the statements before this one
            return altered
        return None

    def _create(self, statement: Node, scope: _Scope) -> Columns | None:
        target, query, properties = statement.this, statement.expression, statement.args.get("properties")
        written = target.expressions if isinstance(target, exp.Schema) else []
        extras = [*written, *(properties.expressions if properties else ()), statement.args.get("clone")]
        made = self._query(query, scope) if query else _Source(is_open=not written)
        names = [each.name for each in written if isinstance(each, exp.ColumnDef | exp.Identifier)]
        names += [each.name for each in properties.find_all(exp.ColumnDef)] if properties else []
        made = _with_names(
            _Source() if names and self.dialect == "bigquery" else made, names
        )  # there, a list names all
        made.is_open |= any(isinstance(each, _MORE_COLUMNS) for each in extras)
        if self.dialect == "bigquery" and properties and (table := self.table_of(target.this if written else target)):
            keys = [each for each in properties.expressions if isinstance(each, _PARTITION_AND_CLUSTER)]
            own = _Scope({}, sources=[_Source(stars=[Star(table)])])
            self._walk(list(keys), own)
            for each in keys:  # a plain `PARTITION BY day` has only a name
                self._need(each.this, own.sources)
        may_exist = statement.args.get("exists") or (self.is_script and not statement.args.get("replace"))
        return self._created(target.this if written else target, made, is_whole=not may_exist)

    def _created(self, table: Node, made: _Source, is_whole: bool = True) -> Columns | None:
        if isinstance(table, exp.Table) and not self.table_of(table):
            name = table.name.lower()
            may_stay = self.is_script or not is_whole  # as from the other branch of an IF
            self.temporary[name] = self._either(self.temporary.get(name, made) if may_stay else made, made)
        return made.columns(is_whole)

    def _either(self, one: _Source, other: _Source) -> _Source:
        """Return the columns of a table that is one of two, as after an IF.

        On BigQuery they count as unknown if the two differ, since `*` would then seem to repeat a column.
        """
        both = _Source().add(one).add(other)
        differ = one.names.keys() != other.names.keys() or one.stars != other.stars
        both.is_open |= differ and self.dialect == "bigquery"
        return both

    def _change(self, statement: Node, scope: _Scope) -> None:
        args, target = statement.args, statement.this
        if isinstance(statement, exp.Insert):
            names = [*target.expressions] if isinstance(target, exp.Schema) else []
            if conflict := args.get("conflict"):  # ON CONFLICT DO UPDATE SET, or ON DUPLICATE KEY UPDATE
                names += [
                    pair.this.this
                    for pair in conflict.expressions
                    if type(pair.this) is exp.Column and not pair.this.table
                ]
            into = [self._source(target.this if isinstance(target, exp.Schema) else target, scope)] if names else []
            for name in names:
                self._need(name, into)
            self._query(statement.expression, scope)
            return
        self._from([*_listed(target or args.get("tables")), args.get("from_"), *_listed(args.get("using"))], scope)
        whens = args["whens"].expressions if args.get("whens") else []
        for action in [when.args["then"] for when in whens] or [statement]:
            if isinstance(action, exp.Insert):
                for column in action.this.expressions if action.this else ():
                    self._need(column.this, scope.sources[:1], is_certain=not column.args.get("table"))
                self._walk([action.expression], scope)
            for pair in _listed(action.args.get("expressions")) if self.dialect not in ("mysql", "") else ():
                if type(pair) is exp.EQ and type(pair.this) is exp.Column and not pair.this.table:
                    self._need(pair.this.this, scope.sources[:1])
            self._walk([action.args.get("expressions"), action.args.get("where")], scope)
        self._walk([args.get("on"), *(when.args.get("condition") for when in whens)], scope)

    def _with(self, node: Node, around: _Scope) -> _Scope:
        """Return a new scope beside `around`, with the node's CTEs."""
        if not (clause := node.args.get("with_")):
            return _Scope(around.ctes, around.outer)
        scope = _Scope(dict(around.ctes), around.outer)
        for cte in clause.expressions:  # some databases need no RECURSIVE
            if clause.args.get("recursive") or (self.dialect != "bigquery" and isinstance(cte.this, exp.Union)):
                scope.ctes[cte.alias.lower()] = _Source(is_open=True)
        for cte in clause.expressions:
            made = _with_names(self._query(cte.this, scope), cte.alias_column_names)
            scope.ctes[cte.alias.lower()] = _Source(is_open=True) if clause.args.get("search") else made
        return scope

    def _query(self, node: Node, around: _Scope) -> _Source:
        if type(node) not in _QUERIES:
            return _Source(is_open=True)
        scope = self._with(node, around)
        if type(node) is exp.Select:
            return self._select(node, scope)
        later = []
        while isinstance(node, exp.SetOperation):  # a loop, since there may be hundreds
            later.append((node.expression, node.args.get("by_name")))
            if (node := node.this).args.get("with_"):
                break
        made = self._query(node if later else node.this, scope)
        for query, by_name in reversed(later):
            other = self._query(query, scope)
            made = self._either(made, other) if by_name else made
        return made

    def _select(self, node: Node, scope: _Scope) -> _Source:
        args = node.args
        aliases = {each.alias.lower() for each in node.expressions if type(each) is exp.Alias}
        scope.aliases = anywhere = set() if self.dialect in _STRICT_ALIASES else aliases
        if args.get("connect") or args.get("match") or args.get("pivots"):
            scope.sources.append(_Source(is_open=True))
        self._from([args.get("from_"), *(args.get("joins") or ()), *(args.get("laterals") or ())], scope)
        made = _Source(is_open=args.get("kind") == "VALUE")
        for item in node.expressions:
            value = item.this if type(item) is exp.Alias else item
            if type(item) is exp.Star or (type(item) is exp.Column and type(item.this) is exp.Star):
                self._star(item, scope, made)
                continue
            name = self._name_of(item)
            is_new_alias = anywhere and value is not item and name.lower() not in made.names
            scope.aliases = anywhere - {name.lower()} if is_new_alias else anywhere
            self._walk([value.expression if type(item) is exp.EQ and not self.dialect else value], scope)
            if name.lower() in made.names:
                made.repeated = name
            made.names[name.lower()] = name
            if type(value) is exp.Column and value is not item:
                made.renamed.append((value.name, name))
            # A database makes up a name for an expression that has none, and Jinja may give any number of columns.
            made.is_open |= name in ("", "*") or (self.has_unknown and has_unknown_name(item))
        made.repeated = made.repeated if self.dialect == "bigquery" else ""
        scope.aliases = anywhere
        self._walk([args.get("where")], scope)
        scope.aliases = made.names
        if not isinstance(node.parent, exp.SetOperation) or not args.get("order"):  # which may be of the whole UNION
            if made.is_open:
                scope.sources.append(_Source(is_open=True))
            self._walk([args[clause] for clause in _AFTER_SELECT if clause in args], scope)
        return made

    def _name_of(self, item: Node) -> str:
        """Return the name of the column that an item of a SELECT list makes, or "" if the database makes one up."""
        while type(item) is exp.Cast and self.dialect in ("postgres", "redshift"):  # `created_at::date`
            item = item.this
        return item.output_name if type(item) in (exp.Alias, exp.Column, exp.Dot) else ""

    def _star(self, item: Node, scope: _Scope, made: _Source) -> None:
        star, sources = item, scope.sources
        if type(item) is exp.Column:
            star, found = item.this, None if item.db else scope.by_alias.get(item.table.lower())
            sources = [found or _Source(is_open=True)]
            self._column(item, scope)
        left_out, replaced, renamed = (star.args.get(key) or [] for key in ("except_", "replace", "rename"))
        gone = [each for each in (*left_out, *(each.this for each in renamed)) if type(each) is exp.Column]
        gone = [each for each in gone if not each.table]
        for name in (*(each.this for each in gone), *(each.args.get("alias") for each in replaced)):
            self._need(name, sources)
        self._walk(replaced, scope)
        without, shared = [each.name.lower() for each in gone], _by_lower(scope.shared if star is item else ())
        made.add_beside(_Source(shared), without)
        for source in sources:
            made.add_beside(source, [*without, *shared])
        made.names |= _by_lower(each.alias for each in renamed)
        made.renamed += [(each.this.name, each.alias) for each in renamed]
        made.is_open |= not sources or UNKNOWN_PART in "".join((*without, *shared))

    def _from(self, items: list[Node], scope: _Scope) -> None:
        conditions = []
        while items:
            if not (item := items.pop(0)):
                continue
            node = item.this if type(item) in (exp.From, exp.Join) else item
            source = self._source(node, scope)
            if alias := node.args.get("alias"):
                source = _with_names(source, node.alias_column_names)
            name = alias.name if alias else node.name if type(node) is exp.Table else ""
            if type(item) is exp.Join:
                conditions.append(item.args.get("on"))
                for shared in item.args.get("using") or ():
                    scope.shared += [shared.name] if self.dialect == "bigquery" else []
                    for side in (scope.sources, [source]) if shared.name.lower() not in scope.aliases else ():
                        self._need(shared.this if type(shared) is exp.Column else shared, side)
            if UNKNOWN_PART in name and alias:  # Jinja after a table's name may add joins
                source = _Source(is_open=True).add(source)
            scope.sources.append(source)
            known = scope.by_alias.get(name.lower())  # as with `raw.orders JOIN mart.orders`
            scope.by_alias[name.lower()] = _Source().add(known).add(source) if known else source
            items[:0] = node.args.get("joins") or ()
        self._walk(conditions, scope)

    def _source(self, node: Node, scope: _Scope) -> _Source:
        args = node.args
        if type(node) is exp.Table and type(node.this) is exp.Identifier:
            if args.get("db") or not (found := scope.ctes.get(node.name.lower())):
                table = self.table_of(node)
                found = _Source(stars=[Star(table)]) if table else _Source(is_open=True)
            is_plain = not any(map(args.get, args.keys() - _PLAIN_TABLE))
            return found if is_plain else _Source(is_open=True).add(found)
        if type(node) is exp.Subquery:
            made = self._query(node, scope)
            return _Source(is_open=True) if args.get("pivots") or _holds_a_join(node) else made
        if type(node) is exp.Lateral and type(node.this) is exp.Subquery:
            return self._query(node.this, _Scope(scope.ctes, scope))
        if type(node) in (exp.Unnest, exp.Lateral):
            self._walk([node.this, node.expressions], scope)
        return _Source(is_open=True)

    def _walk(self, nodes: list[Node], scope: _Scope) -> None:
        """Note each column in some expressions."""
        while nodes:
            kind = type(node := nodes.pop())
            if kind is exp.Column:
                self._column(node, scope)
            elif kind is list:
                nodes += node
            elif not node or kind in _LEAVES or kind is bool or kind is str:
                continue
            elif kind in _QUERIES:
                self._query(node, _Scope(scope.ctes, scope))
            elif kind is exp.Collate:
                nodes.append(node.this)
            elif kind is not exp.Lambda and isinstance(node, exp.Expr):
                nodes += node.args.values()

    def _column(self, node: Node, scope: _Scope) -> None:
        args, chain = node.args, [scope]
        while outer := chain[-1].outer:
            chain.append(outer)
        first, is_certain, aliases = args["this"], True, ""
        if args.get("table"):
            parts = [args[key] for key in ("catalog", "db", "table", "this") if args.get(key)]
            for qualifier, name in pairwise(parts):
                alias = qualifier.this.lower()
                for each in chain:
                    if source := each.by_alias.get(alias):
                        # The qualifier may also be a struct, or a column that comes before a table of that name.
                        if not any(alias in other.names for each in chain for other in each.sources):
                            self._need(name, [source], qualifier is parts[0], alias)
                        return
            first, is_certain = parts[0], self.dialect in _PLAIN_QUALIFIERS
            aliases = "." + " ".join(name for each in chain for name in each.by_alias if name.isidentifier())
        word = first.this.lower()
        for each in chain:
            if word in each.aliases or word in each.by_alias or word in self.variables:
                return
        parent = node.parent
        if (
            isinstance(parent, exp.Func)
            and not isinstance(parent, exp.AggFunc | exp.Binary)
            and _KEYWORD.fullmatch(word)
        ):
            is_certain = False
        # A BigQuery script declares its variables in plain statements, so we have seen them all.
        if self.is_script and self.dialect != "bigquery":
            is_certain = False
        if not self.dialect and first.args.get("quoted"):  # MySQL takes that as a string
            is_certain = False
        sources = [source for each in chain for source in each.sources] if scope.outer else scope.sources
        self._need(first, sources, is_certain, aliases)

    def _need(self, identifier: Node, sources: list[_Source], is_certain: bool = True, qualifier: str = "") -> None:
        if type(identifier) is not exp.Identifier:
            return
        word, tables = (name := identifier.this).lower(), []
        for source in sources:
            if word in source.names:
                return
            is_certain &= not source.is_open
            tables += [star.table for star in source.stars if word not in star.without]
        is_certain = is_certain and not _BUILT_IN.fullmatch(word) and UNKNOWN_PART not in word
        if not (tables or (is_certain and sources)) or not name.isprintable():
            return
        own = None
        if not tables:
            together = _Source()
            for source in sources:
                together.add(source)
            own = together.columns()
        key = (tuple(dict.fromkeys(tables)), is_certain, own)
        places = (self.wanted.get(key) or self.wanted.setdefault(key, Wanted(*key, {}))).places
        place = (identifier.meta.get("start", 0), name, qualifier)
        places[word] = min(place, places.get(word, place))


def _holds_a_join(brackets: Node) -> bool:
    """Whether it is like `((SELECT ...) a JOIN b)`, whose aliases are seen outside it."""
    inner = brackets.this
    return type(inner) is exp.Subquery and bool(inner.args.get("joins") or _holds_a_join(inner))


def _altered(actions: list[Node]) -> Columns | None:
    names, renamed, dropped = [], [], []
    for action in actions:
        if isinstance(action, exp.ColumnDef) and UNKNOWN_PART not in action.name:
            names.append(action.name)
        elif isinstance(action, exp.RenameColumn) and UNKNOWN_PART not in (new := action.args["to"].name):
            names.append(new)
            renamed.append((action.this.name, new))
            dropped.append(action.this.name.lower())
        elif isinstance(action, exp.Drop):
            dropped += [each.name.lower() for each in action.args.get("tables") or () if action.kind == "COLUMN"]
        elif not isinstance(action, exp.AlterColumn | exp.AlterSet | exp.AddConstraint):
            return None
    return Columns(tuple(names), (), tuple(renamed), tuple(dropped))


def _with_names(source: _Source, names: list[str]) -> _Source:
    """Apply a list of names, as in `AS t (a, b)`. The old ones stay, since a short list renames only the first."""
    return _Source(_by_lower(names), is_open=UNKNOWN_PART in "".join(names)).add(source) if names else source


def _by_lower(names: Iterable[str]) -> dict[str, str]:
    return {name.lower(): name for name in names}


def _listed(value: Node) -> list[Node]:
    return value if isinstance(value, list) else [value]
