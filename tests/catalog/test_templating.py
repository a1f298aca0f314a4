"""Template fields, and the arguments that reach them."""

import pytest

PARENT = """
def with_common(*names):
    if not names:
        raise TypeError
    return tuple(sorted({"common"} | set(names)))

class Parent(BaseOperator):
    template_fields = ("sql",)
    def __init__(self, sql=None, **kwargs):
        super().__init__(**kwargs)
        self.sql = sql
"""


def templated(signature):
    return [each.name for each in signature.arguments.values() if each.templated]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(*Parent.template_fields, 'a')", ("sql", "a")),
        ("list(Parent.template_fields) + ['a']", ("sql", "a")),
        ("tuple({'z', 'a'} | set(Parent.template_fields))", ("a", "sql", "z")),
        ("tuple({'a'}.union(Parent.template_fields))", ("a", "sql")),
        ("with_common('z', 'a')", ("a", "common", "z")),
        ("('a',) if AIRFLOW_V_3_0_PLUS else ()", ("a",)),
        ("['a']\n    template_fields += ['b']", ("a", "b")),
        ("'lone'", ("lone",)),
    ],
)
def test_fields_are_evaluated(miniature, expression, expected):
    source = f"{PARENT}\nclass Op(Parent):\n    template_fields = {expression}"
    assert miniature.signature(source).template_fields == expected


@pytest.mark.parametrize(
    ("body", "member"),
    [
        ("self.field = a", ""),
        ("self.field = convert(a or {})", ""),
        ("copy = dict(a); self.field = copy", ""),
        ("self.field = {}; self.field.update(a)", ""),
        ("self.field = {}; self.field['key'] = a", ""),
        ("self.a = a; self.field = [self.a]", ""),
        ("kwargs['sql'] = a", ""),
        ("super().__init__(sql=f'select {a}')", ""),
        ("self._a = a", "@property\n    def field(self): return self._a"),
        ("self.keep(a)", "def keep(self, value): self.field = value"),
        ("self.a = a", "def execute(self, context): self.render_template(self.a, context)"),
    ],
)
def test_a_value_is_traced_to_its_field(miniature, body, member):
    signature = miniature.signature(f"""{PARENT}
class Op(Parent):
    template_fields = ("field", "sql")
    def __init__(self, a, plain, **kwargs):
        self.plain = plain
        {body}
        super().__init__(**kwargs)
    {member}
""")
    assert templated(signature) == ["a", "sql"]


def test_a_subclass_decides_what_its_inherited_arguments_are(miniature):
    signature = miniature.signature(f"{PARENT}\nclass Op(Parent):\n    template_fields = ('retries',)")
    assert templated(signature) == ["retries"]
    assert signature.arguments["retries"].core


def test_fields_that_cannot_be_evaluated_may_be_any_argument(miniature):
    signature = miniature.signature(f"{PARENT}\nclass Op(Parent):\n    template_fields = computed()")
    assert templated(signature) == ["sql"]
