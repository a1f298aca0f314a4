"""A table's name as a query writes it, and the one form in which we keep it."""

from collections.abc import Iterable

from dagsmith.model.tables import ANY_TEXT
from dagsmith.regex import regex
from dagsmith.sql.readings import Namespace
from dagsmith.sql.tokens import UNKNOWN_PART

Name = tuple[str, ...]

_PART = regex(r'"([^"]*)"|`([^`]*)`|\[([^\]]*)\]|([^.\s]+|(?<=\.)(?=\.))')
_KEEPS_CASE = ("bigquery", "mysql")
_IGNORES_CASE = ("redshift", "athena", "trino", "databricks", "mssql", "sqlite", "duckdb")  # even in quotes
_SYSTEM = regex(
    r"(?i)(?:^|\.)(?:information_schema|pg_catalog|pg_temp|performance_schema|_session|account_usage)\.|^#|^dual$"
)
_ALSO_SYSTEM = {
    "bigquery": regex(r".*\.__(?:TABLES|TABLES_SUMMARY|PARTITIONS_SUMMARY)__$"),
    "redshift": regex(r"(?:pg|st[lv]|sv[lv]|svcs|sys)_[^.]*$"),
    "snowflake": regex(r"snowflake\.\w+\."),
    "databricks": regex(r"system\.\w+\.|global_temp\."),
    "mysql": regex(r"(?:mysql|sys)\."),
    "athena": regex(r".*\$"),  # as in "orders$partitions"
}
_USUALLY_SYSTEM = regex(r"(?:pg_|sqlite_|g?v\$)[^.]*$|sys\.")


def written_parts(written: str) -> list[tuple[str, bool]]:
    """Split a name such as `mart."Orders"` into its parts, each with whether it is quoted."""
    return [(found[found.lastindex or 0], found.lastindex != 4) for found in _PART.finditer(written)]


def table_name(parts: Iterable[tuple[str, bool]], dialect: str) -> tuple[Name, str]:
    """Return a table's name and its partition. A part in which the dialect ignores case is in lower case."""
    texts = [_in_one_case(text, is_quoted, dialect).replace(UNKNOWN_PART, ANY_TEXT) for text, is_quoted in parts]
    if dialect != "bigquery":
        return tuple(text or ANY_TEXT for text in texts), ""  # `shop..orders` is in the default schema
    whole, _, partition = ".".join(texts).partition("$")
    domain, colon, rest = whole.rpartition(":")
    name = rest.split(".")
    if colon:  # `project:dataset.table`, or `example.com:project.dataset.table`
        name = [f"{domain}:{name[0]}", *name[1:]] if len(name) > 2 else [domain, *name]
    return tuple(name), partition


def _in_one_case(text: str, is_quoted: bool, dialect: str) -> str:
    if dialect in _KEEPS_CASE:
        return text
    is_as_unquoted = dialect != "postgres" and text.replace(UNKNOWN_PART, "").isupper()  # as on Snowflake
    return text.lower() if not is_quoted or is_as_unquoted or dialect in _IGNORES_CASE else text


SETS_NAMESPACE = regex(
    r"(?i)(?:USE\b(?!\s+(?:ROLE|WAREHOUSE|SECONDARY)\s+\S)(?:\s+(?P<kind>SCHEMA|DATABASE|CATALOG|NAMESPACE)(?=\s+\S))?"
    r"|(?:RE)?SET\s+(?:SESSION\s+|LOCAL\s+)?(?P<setting>search_path|SCHEMA(?=\s+')|CATALOG(?!\s*=)|@@dataset_(?:project_)?id)\b"
    r"(?:\s*=|\s+TO\b)?)"
)
_IN_PATH = regex(r"(?:\"[^\"]*\"|`[^`]*`|[^\s,'])+")
_DEFAULT_SCHEMAS = {"snowflake": "public", "databricks": "default"}


def namespace_after(kind: str, value: str, dialect: str) -> Namespace | None:
    """Return what a `USE` or `SET` selects, from the word before its value. None if that is not certain."""
    is_variable = kind.startswith("@@") and value[:1] not in "'\""
    if is_variable or any(sign in value for sign in "(%{|") or (kind == "" == dialect and "." not in value):
        return None  # a plain `USE` names a schema in MySQL, but a database in Snowflake
    written = _IN_PATH.findall(value.strip('"') if dialect == "bigquery" else value)
    names = [table_name(written_parts(each), dialect)[0] for each in written]
    if kind == "search_path":
        return Namespace(
            "",
            tuple(each[0] for each in names if each and each[0] not in ("$user", "pg_catalog", "pg_temp", "default")),
        )
    if len(names) != 1 or len(names[0]) not in (1, 2):
        return None
    *catalog, last = names[0]
    is_catalog = dialect in ("snowflake", "mssql", "") and kind in ("", "database") and not catalog
    if is_catalog or kind in ("catalog", "@@dataset_project_id"):
        return Namespace(last, (_DEFAULT_SCHEMAS.get(dialect, ANY_TEXT),))
    return Namespace("".join(catalog), (last,))


def is_system(name: Name, dialect: str) -> bool:
    """Whether the table belongs to the database itself or to one session, so that no task builds it for another."""
    whole = ".".join(name)
    return bool(_SYSTEM.search(whole) or _ALSO_SYSTEM.get(dialect, _USUALLY_SYSTEM).match(whole))
