"""Edge labels, patterns and `depends_on`."""

from support.spec_tables import meanings, refusals

LABELS = "sorted(f\"{a}>{b}:{info['label']}\" for a, below in dag.edge_info.items() for b, info in below.items())"


def wired(*lines, more=""):
    tasks = """
tasks:
  - {task_id: a, operator: EmptyOperator}
  - {task_id: b1, operator: EmptyOperator}
  - {task_id: b2, decorator: task, python_callable: platform.system}
  - {task_id: c, operator: EmptyOperator}
  - group_id: g
    operator: TaskGroup
    tasks: [{task_id: a, operator: EmptyOperator}, {task_id: b3, operator: EmptyOperator, MORE}]
"""
    return tasks.replace("MORE", more) + "dependencies:\n" + "".join(f"  - '{line}'\n" for line in lines)


OFF = "when: false"
FORWARD = ["a>b1:x", "a>b2:x", "b1>c:y", "b2>c:y"]

test_meaning = meanings(
    (wired('a >> "x" >> [b1, b2] >> "y" >> c'), LABELS, FORWARD),
    (wired('c << "y" << [b1, b2] << "x" << a'), LABELS, FORWARD),
    (wired('a >> "x" >> [b1, b2] >> c'), f"{LABELS}, len(edges)", (FORWARD[:2], 4)),
    (wired('[a, b1] >> "x" >> [b2, c]'), LABELS, ["a>b2:x", "a>c:x", "b1>b2:x", "b1>c:x"]),
    (wired('g.a >> "x" >> c'), f"{LABELS}, edges", (["g.a>c:x"], ["g.a>c"])),
    (wired('g >> "x" >> c'), f"{LABELS}, edges", (["g.downstream_join_id>c:x"], ["g.a>c", "g.b3>c"])),
    (wired('a >> "x" >> g.b3 >> "y" >> c', more=OFF), f"{LABELS}, edges", (["a>c:x"], ["a>c"])),
    (wired('a >> g.b3 >> "y" >> c', "g.b3 >> g.a", more=OFF), f"{LABELS}, edges", (["a>c:y"], ["a>c", "a>g.a"])),
    (wired('g.a >> "x" >> g.b3 >> c', more=OFF), f"{LABELS}, edges", (["g.a>c:x"], ["g.a>c"])),
    (wired("a >> b* >> c"), "edges", ["a>b1", "a>b2", "b1>c", "b2>c"]),
    (wired("a >> g.b*"), "edges", ["a>g.b3"]),
    (wired(more="depends_on: [a, c]"), "edges", ["c>g.b3", "g.a>g.b3"]),
)

test_refusal = refusals(
    (wired("a >> §x*"), "unknown-task", "pattern"),
    (wired(more="depends_on: [§nope]"), "unknown-task"),
    (wired(more="depends_on: §g"), "cycle"),
)
