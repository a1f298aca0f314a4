"""Parse one statement with sqlglot. Its tokens come from our mask, so that quotes and comments are found only once."""

import logging
import re
from functools import cache
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from sqlglot import Dialect, ParseError, Token, TokenType, exp
from sqlglot.helper import seq_get

from dagsmith.regex import regex

# sqlglot's dialects to try, in order. It often knows a construct only in a relative of the dialect that has it.
_GRAMMARS = {
    "bigquery": ["bigquery"],
    "postgres": ["postgres"],
    "redshift": ["redshift", "postgres"],
    "snowflake": ["snowflake"],
    "mysql": ["mysql"],
    "databricks": ["databricks"],
    "athena": ["trino"],
    "trino": ["trino"],
    "mssql": ["tsql"],
    "oracle": ["oracle"],
    "sqlite": ["sqlite"],
    "duckdb": ["duckdb"],
}
_ANY_GRAMMAR = ["postgres", "mysql", "snowflake", "bigquery", "databricks", "tsql"]
_LOG = logging.getLogger("sqlglot")
_NEEDS_OPERANDS = (exp.Binary, exp.Unary, exp.Where, exp.Having, exp.Between, exp.If)
_UPPER = str.maketrans(ascii_lowercase, ascii_uppercase)  # `upper` may change a text's length
# Words after a statement's first, which sqlglot would take for its table.
_MODIFIERS = r"(?:\s+(?:(?:LOW|HIGH)_PRIORITY|DELAYED|QUICK|IGNORE|TOP\s*\(\d+\))(?=\s+(?!SET\b)))+"
# Clauses that sqlglot lacks, and that say nothing of tables or columns.
_SKIPPED = r"ON\s+COMMIT\s+DROP\b|OVERRIDING\s+\w+\s+VALUE\b|(?:WITH\s+(?:NO\s+)?DATA|REMOVE\s+DUPLICATES)\Z"

# sqlglot knows only some of the arguments of these BigQuery functions, so they are read as any other call is.
_ML = regex(
    r"PREDICT|FORECAST|TRANSLATE|FEATURES_AT_TIME|VECTOR_SEARCH|GENERATE_(?:TEXT\w*|EMBEDDING|TABLE|BOOL|INT|DOUBLE)"
)


def parse(sql: str, mask: str, start: int, end: int, dialect: str) -> exp.Expr | int | None:
    """Return the tree of `sql[start:end]`, or else the offset at which its syntax fails, if that is the cause."""
    failures: list[int] = []
    was_disabled, _LOG.disabled = _LOG.disabled, True
    try:
        for grammar in map(_grammar, _GRAMMARS.get(dialect, _ANY_GRAMMAR)):
            parser, tokens = grammar.parser_class(dialect=grammar.rules), grammar.tokens(sql, mask, start, end)
            parser.steps_left = 1000 + 30 * len(tokens)
            try:
                tree: exp.Expr = parser.parse(tokens, sql)[0]
            except Exception as error:  # any other, such as too deep a nesting, shows no mistake in the SQL
                failures.append(parser.failed_at if isinstance(error, ParseError) and not error.__cause__ else -1)
            else:
                if not isinstance(tree, exp.Command):
                    return tree
    finally:
        _LOG.disabled = was_disabled
    return max(failures) if failures and failures[0] >= 0 else None


class _Bounded:
    """Our changes to each of sqlglot's parsers."""

    steps_left = failed_at = 0

    def _retreat(self: Any, index: int) -> None:
        """Give up on the few constructs whose nesting makes sqlglot go back exponentially often."""
        if index != self._index:
            self.steps_left -= abs(self._index - index)
            if self.steps_left < 0:
                raise TimeoutError
            self._advance(index - self._index)

    def raise_error(self: Any, message: str, token: object = None) -> None:
        self.failed_at = self._curr.start if self._curr else self._prev.end + 1
        raise ParseError(message)

    def expression(self, node: exp.Expr, token: Token | None = None, comments: object = None) -> exp.Expr:
        if token:
            node.meta["start"] = token.start
        elif isinstance(node, _NEEDS_OPERANDS) and node.error_messages():
            self.raise_error("an operand is missing")
        return node

    def validate_expression(self, node: exp.Expr, args: object = None) -> exp.Expr:
        return node  # sqlglot's idea of a function's arguments is too narrow


class _TakesModels:
    """Lets any BigQuery function take `MODEL name` as it takes `TABLE name`. A model counts as a table."""

    def _parse_lambda(self: Any, alias: bool = False) -> Any:
        value = self._next.token_type is TokenType.FARROW and seq_get(self._tokens, self._index + 2)
        if value and value.token_type in (TokenType.TABLE, TokenType.MODEL):
            self._advance(2)  # the name in `query_table => TABLE t`
        # `model` may also be a column, as in `f(model IS NULL)`.
        if self._curr.token_type is TokenType.MODEL and self._next.token_type in self.ID_VAR_TOKENS:
            index = self._index
            self._advance()
            model = self._try_parse(self._parse_table_parts)
            is_name = model and not isinstance(model.this, exp.Func)
            if is_name and self._curr.token_type in (TokenType.COMMA, TokenType.R_PAREN):
                return exp.TableArgument(this=model)
            self._retreat(index)
        return super()._parse_lambda(alias)  # type: ignore[misc]


def _parser_class(name: str, base: Any) -> type:
    if name != "bigquery":
        return type("Parser", (_Bounded, base), {})
    lookups = {
        lookup: {function: how for function, how in getattr(base, lookup).items() if not _ML.fullmatch(function)}
        for lookup in ("FUNCTIONS", "FUNCTION_PARSERS")
    }
    return type("Parser", (_Bounded, _TakesModels, base), lookups)


class _Grammar:
    def __init__(self, name: str) -> None:
        self.rules = rules = Dialect.get_or_raise(name)
        self.parser_class = _parser_class(name, rules.parser_class)
        lexer = rules.tokenizer_class
        self.kinds = {**lexer.SINGLE_TOKENS, "$": TokenType.PARAMETER, **lexer.KEYWORDS, "%%": TokenType.MOD}
        self.quotes = "'$@:" + ('"' if '"' in lexer.QUOTES else "")
        signs = re.escape("".join(lexer.SINGLE_TOKENS))
        letter = rf"[^\s{re.escape(''.join(lexer.SINGLE_TOKENS.keys() - lexer.VAR_SINGLE_TOKENS))}]"
        longer = sorted((each for each in self.kinds if len(each) > 1 and not each.isidentifier()), reverse=True)
        phrases = "|".join(each.replace(" ", r"\s+") for each in longer if each.replace(" ", "_").isidentifier())
        operators = "|".join(re.escape(each) for each in longer if not each[0].isalpha())
        number_end = rf"(?:{'|'.join(lexer.NUMERIC_LITERALS)})?(?!\w)" if rules.IDENTIFIERS_CAN_START_WITH_DIGIT else ""
        self.pattern = re.compile(
            rf"""\s*+(?:(?:[BENRX]|BR|RB|U&)?(?P<quoted>'_*'|"_*")|(?P<skipped>{_SKIPPED})"""
            rf"|(?P<phrase>{phrases})(?!{letter})"
            rf"|(?P<verb>INSERT|UPDATE|DELETE|REPLACE){_MODIFIERS}|(?P<placeholder>%(?:\(\w+\))?S\b)"
            rf"|(?P<number>(?:0X[\dA-F]+|0B[01]+|\d+(?:_\d+)*(?:\.\d*)?(?:E[+-]?\d+)?){number_end})"
            rf"|(?P<plain>[^\s{signs}]{letter}*+|{operators}|\S))"
        )

    def tokens(self, sql: str, mask: str, start: int, end: int) -> list[Token]:
        tokens, kinds = [], self.kinds
        name, parameter = TokenType.VAR, TokenType.PARAMETER
        kind = name
        for found in self.pattern.finditer(mask[start:end].translate(_UPPER).rstrip()):
            group = found.lastgroup or ""
            first, last = found.span(group)
            text = sql[start + first : start + last]
            if group == "plain" or group == "verb":
                kind = name if kind is parameter and text[0].isalpha() else kinds.get(found[group], name)
            elif group == "quoted":
                kind, text = TokenType.STRING if text[0] in self.quotes else TokenType.IDENTIFIER, text[1:-1]
            elif group == "skipped":
                continue
            elif group == "number":
                kind = TokenType.NUMBER
            elif group == "phrase":
                kind = kinds[text := " ".join(found[group].split())]
            else:  # half a name, as in `orders_%s`, must not parse
                is_in_a_name = mask[start + first - 1].replace("_", "a").isalnum()
                kind, text = TokenType.R_PAREN if is_in_a_name else kinds["?"], "?"
            tokens.append(Token(kind, text, 1, 1, start + first, start + last - 1))
        if tokens and tokens[0].text.upper() == "REPLACE":  # MySQL's, which has the same grammar
            tokens[0].token_type = TokenType.INSERT
        return tokens


_grammar = cache(_Grammar)
