"""Any text and any legal id arrive unchanged."""

import ast
import keyword
import math
import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.spec_tables import dag, files_of, generate, quoted

from dagsmith.emit import literals
from dagsmith.emit.expressions import Namespace

PIECES = [
    *"\\\"'\n\r\t\0\x0c\x1b\x7f\x85\xa0\u2028\u202e\ufeff é日😀#%${}[](),:-_.01e",
    *('"""', "'''", "\\\n", "\\N", "\\x", "\\u", "\r\n", "  \n", "None", "True", "# fmt: off", "coding: ascii"),
]
TEXTS = st.text() | st.lists(st.sampled_from([*PIECES, "\ud800"])).map("".join)
PYTHONIC = ["1", "1.10", "2026_01", "0x1F", "-1", "1e3", "None", "True", "[1]", "{}", "()", "'a'", "1,2", " 1", "1 "]
PYTHONIC += ["'é'", "'😀'", "b'a'", "...", "1j", "1 # a", "'a' 'b'", "'<&>'", "set()", "a.sql b.sql", "/a.sql"]
ODD_IDS = [
    *keyword.kwlist,
    *"dag DAG EmptyOperator TaskGroup datetime timedelta pendulum airflow chain print float Path _ __ __name__".split(),  # noqa: SIM905
    *[
        "__debug__",
        "__file__",
        "1st",
        "007",
        "-",
        "a-b",
        "a_b",
        "a.b",
        "ﬁ",
        "fi",
        "x²",
        "x2",
        "日本",
        "٣",
        "l",
        "t" * 250,
    ],
]


@settings(max_examples=400)
@given(TEXTS)
def test_text_reads_back_from_python(text):
    assert "\n" not in literals.string(text)
    assert ast.literal_eval(literals.string(text)) == text
    assert ast.literal_eval(literals.block(text)) == text
    assert ast.literal_eval(literals.docstring(text)) == text + "\n"


@given(st.integers() | st.floats())
def test_a_number_reads_back_from_python(number):
    read = eval(literals.number(number))
    assert type(read) is type(number)
    assert read == number or (math.isnan(read) and math.isnan(number))


@given(st.lists(st.sampled_from(ODD_IDS) | st.from_regex(r"[\w.-]{1,4}", fullmatch=True)))
def test_ids_become_distinct_python_names(ids):
    namespace, assigned = Namespace(), {}
    for id in ids:
        exec(f"{namespace.claim(id)} = 0", {}, assigned)
    assert len(assigned) == len(ids)


def random_texts(pieces, count):
    chance = random.Random(count)
    return ["".join(chance.choices(pieces, k=chance.randint(1, 8))) for _ in range(count)]


def test_any_text_arrives_in_fields_that_are_not_rendered(airflow, project):
    texts = random_texts([*PIECES, "{{", "}}", "{%", "{#"], 150)
    tasks = ", ".join(
        f"{{task_id: t{n}, operator: EmptyOperator, doc: {text}, params: {{p: {text}}}}}"
        for n, text in enumerate(map(quoted, texts))
    )
    metadata = ", ".join(f"{quoted(f'{n}{text}')}: {quoted(text)}" for n, text in enumerate(texts))
    macros = ", ".join(f"{quoted(f'k{text}')}: {quoted(text)}" for text in set(texts))
    project.write(files_of(f"metadata: {{{metadata}}}\nuser_defined_macros: {{m: {{{macros}}}}}\ntasks: [{tasks}]"))
    expressions = ["[t.doc for t in dag.tasks]", "[t.params['p'] for t in dag.tasks]", "dag.user_defined_macros['m']"]
    values = airflow.evaluate(generate(project, "-q", airflow=airflow.major), expressions)
    assert values == [texts, texts, {f"k{text}": text for text in texts}]


@pytest.mark.parametrize("native", [False, True], ids=["text", "native"])
def test_any_plain_text_arrives_in_fields_that_are_rendered(airflow, project, native):
    # Jinja itself turns a carriage return into a line feed, and drops a line feed at the very end.
    pieces = [piece for piece in PIECES if piece != "{" and "\r" not in piece]
    texts = [text.rstrip("\n") for text in (*PYTHONIC, *random_texts(pieces, 200)) if text.strip()]
    scalars = ", ".join(map(quoted, texts))
    queries = [text for text in texts if not text.endswith(".sql")][:60]
    tasks = [f"{{task_id: t, operator: PythonOperator, python_callable: json.dumps, op_args: [{scalars}]}}"]
    # Legacy SQL is not read, so it may be any text.
    check = "operator: BigQueryCheckOperator, include_finops_labels: no, use_legacy_sql: true"
    tasks += [f"{{task_id: q{n}, {check}, sql: {quoted(text)}}}" for n, text in enumerate(queries)]
    project.write(files_of(dag(f"render_template_as_native_obj: {native}") + f"tasks: [{', '.join(tasks)}]"))
    rendered = airflow.render(generate(project, "-q", airflow=airflow.major))
    assert rendered.errors == {}
    arrived = [*rendered.fields["demo", "t"]["op_args"]]
    arrived += [rendered.fields["demo", f"q{n}"]["sql"] for n in range(len(queries))]
    assert [pair for pair in zip(texts + queries, arrived, strict=True) if pair[0] != pair[1]] == []


def test_any_legal_id_arrives(airflow, project):
    ids = list(dict.fromkeys([*ODD_IDS, *random_texts("aB1_-.éß日²", 100)]))
    group_ids = [id for id in ids if "." not in id and len(id) <= 200]
    dag_ids = ["class", "1st", "a.b-c", "-", "_a", ".a", "日本", "None", "a.py", "d" * 250]
    tasks = ", ".join(f"{{task_id: {quoted(id)}, operator: EmptyOperator, retry_delay: 5}}" for id in ids)
    groups = ", ".join(
        f"{{group_id: {quoted(id)}, operator: TaskGroup, tasks: [{{task_id: {quoted(id)}, operator: EmptyOperator}}]}}"
        for id in group_ids
    )
    for name, members, names in (("of_tasks", tasks, ids), ("of_groups", groups, group_ids)):
        part = f"tasks: [{members}]\ndependencies: [{quoted(' >> '.join(names))}]"
        project.write(files_of(part, name, f"specs/{name}"))
    for number, id in enumerate(dag_ids):
        project.write(files_of("", quoted(id), f"specs/{number}"))
    loaded = airflow.load(generate(project, "-q", airflow=airflow.major))
    assert loaded.errors == []
    assert loaded.dags.keys() == {"of_tasks", "of_groups", *dag_ids}
    assert loaded.dags["of_tasks"].edges == set(pairwise(ids))
    assert loaded.dags["of_groups"].edges == set(pairwise(f"{id}.{id}" for id in group_ids))
