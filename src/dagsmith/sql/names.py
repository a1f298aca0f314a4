"""A table's name as a query writes it, and the one form in which we keep it."""

from collections.abc import Iterable

from dagsmith.model.tables import ANY_TEXT
from dagsmith.regex import regex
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


def is_system(name: Name, dialect: str) -> bool:
    """Whether the table belongs to the database itself or to one session, so that no task builds it for another."""
    whole = ".".join(name)
    return bool(_SYSTEM.search(whole) or _ALSO_SYSTEM.get(dialect, _USUALLY_SYSTEM).match(whole))
