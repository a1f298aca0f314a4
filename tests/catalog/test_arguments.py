"""How `__init__` methods merge."""

import pytest

PARENT = """
class Parent(BaseOperator):
    def __init__(self, sql, conn="db", **kwargs):
        super().__init__(**kwargs)
"""


def outline(signature):
    """The class's own arguments, `!` marking the required, then `core` and `open` where they hold."""
    own = [each.name + "!" * each.required for each in signature.arguments.values() if not each.core]
    return " ".join(own + ["core"] * ("task_id" in signature.arguments) + ["open"] * signature.open)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("super().__init__(**kwargs)", "a! sql! conn core"),
        ("super().__init__(sql=a, **kwargs)", "a! conn core"),
        ("super().__init__(a, **kwargs)", "a! conn core"),
        ("Parent.__init__(self, a, **kwargs)", "a! conn core"),
        ("BaseOperator.__init__(self, **kwargs)", "a! core"),
        ("super(Parent, self).__init__(**kwargs)", "a! core"),
        ("super().__init__(sql=a, task_id='fixed')", "a! open"),
        ("self.b = kwargs.pop('b', 1); super().__init__(**kwargs)", "a! b sql! conn core"),
        ("self.b = 'b' in kwargs; super().__init__(**kwargs)", "a! b sql! conn core"),
        ("print(kwargs['sql']); super().__init__(**kwargs)", "a! sql! conn core"),
        ("super().__init__(sql=kwargs.pop('sql', a), **kwargs)", "a! sql conn core"),
        ("kwargs.setdefault('sql', a); super().__init__(**kwargs)", "a! sql conn core"),
        ("kwargs['sql'] = a; super().__init__(**kwargs)", "a! sql conn core"),
        ("kwargs.update(a); super().__init__(**kwargs)", "a! sql conn core"),
        ("kwargs.pop(a); super().__init__(**kwargs)", "a! sql! conn core open"),
        ("tidy(kwargs); super().__init__(**kwargs)", "a! sql! conn core open"),
        ("super().__init__(**tidy(kwargs))", "a! sql conn core open"),
    ],
)
def test_kwargs_chain(miniature, body, expected):
    source = f"{PARENT}\nclass Op(Parent):\n    def __init__(self, a, **kwargs): {body}"
    assert outline(miniature.signature(source)) == expected


def test_the_chain_stops_at_an_initializer_without_kwargs(miniature):
    source = f"{PARENT}\nclass Op(Parent):\n    def __init__(self, a): super().__init__(a, task_id=a)"
    assert outline(miniature.signature(source)) == "a!"


def test_a_diamond_follows_the_method_resolution_order(miniature):
    signature = miniature.signature("""
        from typing import Generic, TypeVar
        class Left(BaseOperator, Generic[TypeVar("T")]):
            def __init__(self, left, **kwargs): super().__init__(shared=1, **kwargs)
        class Right(BaseSensorOperator):
            def __init__(self, right, shared, **kwargs): super().__init__(**kwargs)
        class Op(Left[int], Right): ...
    """)
    assert outline(signature) == "left! right! core"
    assert list(signature.arguments) == ["left", "right", "timeout", "task_id", "retries", "params"]
    assert signature.kind == "sensor"
    assert signature.ancestors == (
        "ours.Left", "ours.Right", "airflow.sdk.BaseSensorOperator", "airflow.sdk.BaseOperator",
    )  # fmt: skip


def test_a_base_that_cannot_be_read_leaves_the_class_open(miniature):
    source = f"from absent import Mixin\n{PARENT}\nclass Op(Mixin, Parent): ..."
    assert outline(miniature.signature(source)) == "sql conn core open"


def test_core_arguments_can_be_redeclared_or_withheld(miniature):
    signature = miniature.signature("""
        class Op(BaseSensorOperator):
            def __init__(self, timeout: int = 5, **kwargs):
                super().__init__(timeout=timeout, retries=0, **kwargs)
    """)
    assert list(signature.arguments) == ["timeout", "task_id", "params"]
    assert not signature.arguments["timeout"].core


def test_only_the_branch_for_this_version_counts(miniature):
    signature = miniature.signature("""
        class Op(BaseOperator):
            def __init__(self, **kwargs):
                if not AIRFLOW_V_3_1_PLUS or AIRFLOW_V_3_2_PLUS:
                    kwargs.pop("other")
                elif AIRFLOW_V_3_0_PLUS:
                    kwargs.pop("ours")
                super().__init__(**kwargs)
    """)
    assert outline(signature) == "ours core"


def test_attrs_fields(miniature):
    signature = miniature.signature("""
        @attrs.define
        class Op(DAG):
            kind: ClassVar[str]
            _hidden: int = attrs.field()
            _renamed: int = attrs.field(alias="alias", default=1)
            made: list = attrs.field(factory=list)
            late: str = attrs.field()
            derived: int = attrs.field(init=False)
            @late.default
            def _late(self): ...
    """)
    assert outline(signature) == "dag_id! schedule hidden! alias made late"


@pytest.mark.parametrize(
    ("default", "expected"),
    [
        ("None", "null"),
        ("HOUR * 2", "7200"),
        ("-1.5", "-1.5"),
        ("('a', MODE)", '["a", "fast"]'),
        ("float('inf')", None),
        ("b'x'", None),
        ("conf.get('x')", None),
    ],
)
def test_only_json_defaults_are_kept(miniature, default, expected):
    source = f"HOUR = 60 * 60\nclass Op(BaseOperator):\n MODE = 'fast'\n def __init__(self, a={default}): ..."
    argument = miniature.signature(source).arguments["a"]
    assert (argument.default, argument.required) == (expected, False)
