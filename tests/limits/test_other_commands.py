"""The limits hold wherever YAML is read."""

import subprocess

import pytest
from support.editor import Editor, started

from .past import PAST, keys
from .shapes import HEAD, spec, write

# One is refused when it is read, one when it is expanded, and one when it is built.
STAGES = ["alias bomb", "loop", "group to group"]


@pytest.mark.parametrize("command", ["validate --fix", "resolve", "graph", "render", "requirements"])
@pytest.mark.parametrize("name", STAGES)
def test_a_command_refuses(project, command, name):
    write(project, PAST[name][1]())
    done = project.cli(*command.split(), "spec.yaml")
    assert (done.exit_code, PAST[name][0] in done.stderr) == (1, True)


@pytest.mark.parametrize("name", [*STAGES, "file size"])
def test_diff_says_that_a_revision_is_past_a_limit(project, name):
    write(project, PAST[name][1]())
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm first"):
        subprocess.run(["git", *command.split()], check=True)
    write(project, spec())
    assert PAST[name][0] in project.cli("diff", "HEAD", "spec.yaml").output


@pytest.mark.parametrize("name", ["alias bomb", "aliased text", "nested lists", "file size"])
def test_import_refuses(project, name):
    write(project, PAST[name][1]())
    done = project.cli("import", "dag-factory", "spec.yaml", "-o", "out")
    assert (done.exit_code, PAST[name][0] in done.stderr) == (1, True)


def factory(tasks, groups=()):
    lines = [f"  {id}: {{operator: airflow.operators.empty.EmptyOperator, {more}}}\n" for id, more in tasks]
    return f"d:\n task_groups: {{{', '.join(groups)}}}\n tasks:\n{''.join(lines)}"


IMPORTED = {
    "more than 20,000 tasks": lambda: f"d: {{tasks: {keys(20_001)}}}",
    "more than 200,000 edges": lambda: factory(
        [(f"{group}{n}", f"task_group_name: {group}") for group in "ab" for n in range(500)],
        ["a: {}", "b: {dependencies: [a]}"],
    ),
    "groups nest more than 25 deep": lambda: factory(
        [("t", "")], ["g0: {}", *(f"g{n + 1}: {{parent_group_name: g{n}}}" for n in range(3000))]
    ),
    "inherit more than 2,000,000": lambda: f"{{default: {{tasks: {keys(2000)}}}, {keys(2000, '{}')[1:]}",
}


@pytest.mark.parametrize("message", IMPORTED)
def test_import_refuses_what_only_its_own_format_makes(project, message):
    write(project, IMPORTED[message]())
    done = project.cli("import", "dag-factory", "spec.yaml", "-o", "out")
    assert (done.exit_code, message in done.stderr) == (1, True)


@pytest.mark.slow
@pytest.mark.asyncio(loop_scope="session")
async def test_the_language_server_refuses_and_goes_on_answering(tmp_path):
    async with started() as client:
        editor = Editor(client, tmp_path)
        for name in (*STAGES, "pattern to pattern"):
            text = HEAD + PAST[name][1]().replace(HEAD, "")
            editor.type(f"{name}.yaml", text)
            assert await editor.errors(f"{name}.yaml", ["too-large"])
            for word in ("a.*", "a40]"):
                await editor.hover(f"{name}.yaml", text.replace(word, f"§{word}", 1))
                await editor.complete(f"{name}.yaml", text.replace(word, f"§{word}", 1))
        assert "schedule" in await editor.complete("small.yaml", "dag:\n  dag_id: e\n  §")
        assert not client.log_messages
