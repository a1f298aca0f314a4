"""`variables`, and `${VAR__NAME__VAR}`."""

import pytest
from support.spec_tables import meanings, refusals, task

A, B = "${VAR__A__VAR}", "${VAR__B__VAR}"
X = "dag.user_defined_macros['x']"


def using(value, use, other="unused"):
    return f"variables:\n  VAR__A__VAR: {value}\n  VAR__B__VAR: {other}\nuser_defined_macros:\n  x: {use}\n"


test_variable_arrives = meanings(
    (using("5", A), X, 5),
    (using("'5'", A), X, "5"),
    (using("5", f"'{A}'"), X, "5"),
    (using("1.10", f"v{A}"), X, "v1.10"),
    (using("1", A + B, "2"), X, "12"),
    (using("true", A), X, True),
    (using("'true'", f"'{A}'"), X, "true"),
    (using("null", A), X, None),
    (using("''", A), X, ""),
    (using("[1, b]", f"'{A}'"), X, [1, "b"]),
    (using(f"{{k: '{B}'}}", A, "[2]"), X, {"k": [2]}),
    (using(f"{B}/in", A, "lake"), X, "lake/in"),
    (using("key", f"{{'{A}': 1}}"), X, {"key": 1}),
    (using(r'"a\\1 \"  \n: #"', f"<{A}>"), X, '<a\\1 "  \n: #>'),
    (using("a", "${HOME} ${x:-y} $VAR__A__VAR $$"), X, "${HOME} ${x:-y} $VAR__A__VAR $$"),
    (using("a", f"${A} {A}"), X, f"{A} a"),
    (using(f"${B}", A), X, B),
    (using("a", "$${VAR__NONE__VAR}"), X, "${VAR__NONE__VAR}"),
    (using("a", "b # ${VAR__NONE__VAR}"), X, "b"),
    (using("1.10", "0") + f"default_args:\n  owner: {A}", "t.owner", "1.10"),
    (using("no", "0") + f"default_args: {{do_xcom_push: '{A}'}}", "t.do_xcom_push", False),
    (using("retries", "0", "8") + f"default_args:\n  {A}: {B}", "t.retries", 8),
    (using("{retries: 9}", "0") + f"default_args: {A}", "t.retries", 9),
    (using("EmptyOperator", "0") + task(f"'{A}'"), "t.task_type", "EmptyOperator"),
)

test_variable_is_refused = refusals(
    ("variables: {§bucket: a}", "variable-name", "VAR__BUCKET__VAR"),
    ("variables: {§VAR__lower__VAR: a}", "variable-name", "VAR__LOWER__VAR"),
    ("variables: {§VAR_A_VAR: a}", "variable-name", "VAR__A__VAR"),
    ("variables: §[a]", "invalid-value"),
    (using("a", "in/§${VAR__AA__VAR}/"), "undefined-reference", "VAR__A__VAR"),
    (using("a", "§${var__a__var}"), "undefined-reference", "VAR__A__VAR"),
    (using("a", "|\n    one\n    two §${VAR__NONE__VAR}"), "undefined-reference"),
    (using("§${VAR__NONE__VAR}", "0"), "undefined-reference"),
    ("default_args:\n  retries: §${VAR__NONE__VAR}", "undefined-reference"),
    (using(f"§{A}", A), "variable-loop"),
    (using(B, A, f"x§{A}"), "variable-loop"),
    (using("[1]", f"in/§{A}"), "invalid-value"),
    (using("true", f"§'{A}'"), "ambiguous-boolean"),
    (using("no", f"§{A}"), "ambiguous-boolean"),
    (using("k", f"{{k: 1, §'{A}': 2}}"), "duplicate-key"),
    (using("many", "0") + f"default_args:\n  retries: §{A}", "invalid-value"),
)


@pytest.mark.parametrize(
    ("used", "advice"),
    [
        ("VAR__BUKCET__VAR", "did you mean `VAR__BUCKET__VAR`?"),
        ("VAR__OWNER__VAR", "define it under `variables`"),
        ("VAR__PATHS__VAR", "define it under `variables`"),
    ],
)
def test_only_another_variable_with_a_like_name_is_suggested(project, used, advice):
    variables = f'variables: {{VAR__BUCKET__VAR: b, VAR__PATH__VAR: "${{{used}}}"}}'
    project.write({"a.yaml": variables + "\ndag: {dag_id: a}\ntasks: [{task_id: a, operator: EmptyOperator}]"})
    assert advice in project.cli("validate", "a.yaml").stderr
