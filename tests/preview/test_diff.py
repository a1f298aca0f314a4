import re
import shutil
import subprocess

import pytest

RAW = """\
dag: {dag_id: raw, schedule: 0 6 * * *, start_date: 2026-01-01}
tasks:
  - {task_id: load, operator: BigQueryInsertJobOperator, sql: sql/load.sql}
  - {task_id: publish, operator: BashOperator, bash_command: publish, outlets: [gs://acme/raw]}
dependencies: [load >> publish]
"""
FILES = {
    "dagsmith.yaml": "specs: [specs]\nvariables: {VAR__P__VAR: dev}\n"
    "environments: {prod: {variables: {VAR__P__VAR: live}}}\n",
    "specs/raw.yaml": RAW,
    "sql/load.sql": "SELECT a\nFROM t\n{% include 'sql/where.sql' %}\n",
    "sql/where.sql": "WHERE true\n",
    "specs/mart.yaml": """\
        dag: {dag_id: mart, schedule: 0 6 * * *, start_date: 2026-01-01}
        tasks:
          - {task_id: wait, operator: ExternalTaskSensor, external_dag_id: raw, external_task_id: publish, timeout: 1h}
          - {task_id: again, operator: TriggerDagRunOperator, trigger_dag_id: raw}
        """,
    "specs/many.yaml": """\
        for_each: {n: [1, 2, 3, 4, 5, 6, 7, 8]}
        dag: {dag_id: "copy_${each.n}", schedule: {assets: [gs://acme/raw]}, start_date: 2026-01-01}
        tasks: [{use: copy, group_id: "g${each.n}", with: {table: "t${each.n}"}}]
        """,
    "templates/copy.yaml": """\
        inputs: {table: {type: string}}
        tasks:
          - task_id: copy
            operator: BashOperator
            bash_command: "copy ${VAR__P__VAR}.${inputs.table}"
            inlets: ["gs://acme/${inputs.table}"]
        """,
}


def git(*args):
    subprocess.run(
        ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *args], check=True, capture_output=True
    )


def commit():
    git("add", "-A")
    git("commit", "-m", "A state")


def edit(project, name, old, new):
    text = (project.path / name).read_text()
    assert old in text
    (project.path / name).write_text(text.replace(old, new))


def diff(project, *args, status=0):
    done = project.cli("diff", "HEAD", *args)
    assert done.exit_code == status, done.stderr
    return done.stdout


@pytest.fixture
def repo(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.path.parent))
    project.write(FILES)
    git("init", "--initial-branch=main")
    commit()
    return project


def test_moving_and_rewording_is_no_change(repo):
    (repo.path / "specs/raw.yaml").unlink()
    moved = RAW.replace("sql/load.sql", "q.sql").replace("dependencies: [load >> publish]", "# moved")
    repo.write(
        {
            "specs/a/b.yml": moved.replace("outlets", "depends_on: load, outlets"),
            "specs/a/q.sql": FILES["sql/load.sql"].replace("\n", "\r\n").encode(),
        }
    )
    assert diff(repo) == "Since HEAD: no change in 10 DAGs\n"
    assert diff(repo, "specs/raw.yaml") == diff(repo, "specs/a") == "Since HEAD: no change in 1 DAG\n"


@pytest.mark.parametrize(
    ("name", "old", "new", "shown"),
    [
        (
            "sql/load.sql",
            "SELECT a",
            "SELECT b",
            "~ task load: sql\n      @@ -1,3 +1,3 @@\n      -SELECT a\n      +SELECT b\n",
        ),
        ("sql/where.sql", "true", "false", "~ task load: included sql/where.sql: WHERE true -> WHERE false"),
        ("specs/raw.yaml", "load >> publish", "publish >> load", "- edge load >> publish\n  + edge publish >> load"),
        ("specs/raw.yaml", "tasks:", "tasks:\n  - {task_id: x, operator: EmptyOperator}", "+ task x (EmptyOperator)"),
        ("specs/raw.yaml", "outlets", "retry_delay: 300, outlets", "task publish: retry_delay: (not set) -> 5m"),
        (
            "specs/raw.yaml",
            "0 6",
            "0 7",
            "! raw: the schedule changes from 0 6 * * * to 0 7 * * *\n"
            "  ! raw: its runs get other dates; check that wait in mart",
        ),
        (
            "specs/raw.yaml",
            "start_date",
            "timezone: Asia/Tokyo, start_date",
            "! raw: the time zone changes from UTC to Asia/Tokyo",
        ),
        (
            "specs/raw.yaml",
            "start_date",
            "catchup: true, start_date",
            "! raw: catchup is turned on, so missed runs since 2026-01-01",
        ),
        (
            "specs/raw.yaml",
            "start_date",
            "data_interval: true, start_date",
            "! raw: ds changes from when the run fires to the start",
        ),
        ("specs/raw.yaml", "acme/raw", "acme/new", "! raw: no longer updates gs://acme/raw, which copy_1"),
        (
            "specs/raw.yaml",
            "[gs://acme/raw]",
            "[{name: r, uri: gs://acme/raw}]",
            "! raw: no longer updates gs://acme/raw",
        ),
        (
            "specs/raw.yaml",
            "outlets",
            "params: {sizes: [1, '1', a long enough text to need several lines]}, outlets",
            '      +- 1\n      +- "1"\n      +- a long',
        ),
        ("dagsmith.yaml", "specs:", "airflow: 2\nspecs:", "! mart, raw: ds changes with the move to Airflow 2"),
        (
            "dagsmith.yaml",
            "specs:",
            "defaults: {default_args: {retries: 1}}\nspecs:",
            "mart, raw\n  ~ default_args.retries: 3 -> 1\n",
        ),
    ],
)
def test_a_change_is_shown(repo, name, old, new, shown):
    edit(repo, name, old, new)
    assert shown in diff(repo)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("templates/copy.yaml", '"copy ', '"copy --into ${inputs.table} '),
        ("templates/copy.yaml", "tasks:", "tasks:\n  - {task_id: x, operator: EmptyOperator}"),
        ("dagsmith.yaml", ": dev", ": test"),
        ("templates/copy.yaml", "gs://acme/", "gs://other/"),
    ],
)
def test_one_edit_is_shown_once_with_every_dag(repo, name, old, new):
    edit(repo, name, old, new)
    shown = diff(repo)
    assert f"In 8 DAGs\n  {', '.join(f'copy_{n}' for n in range(1, 9))}\n" in shown
    assert len(re.findall(r"^  [~+]", shown, re.MULTILINE)) == 1
    assert diff(repo, "--ungrouped").count("\nIn copy_") == 8


def test_a_default_tag_is_one_change_whatever_else_the_dags_have(repo):
    edit(repo, "specs/raw.yaml", "start_date", "tags: [a], start_date")
    edit(repo, "specs/mart.yaml", "start_date", "tags: [b], start_date")
    commit()
    edit(repo, "dagsmith.yaml", "specs:", "defaults: {dag: {tags: [c]}}\nspecs:")
    assert "In mart, raw\n  ~ tags: [b] -> [b, c] (as in mart;" in diff(repo)


def test_a_changed_input_is_not_hidden_among_a_templates_changes(repo):
    uses = "".join(f"  - {{use: copy, group_id: {each}, with: {{table: {each}_table}}}}\n" for each in "ab")
    repo.write({"specs/many.yaml": f"dag: {{dag_id: two}}\ntasks:\n{uses}"})
    commit()
    edit(repo, "templates/copy.yaml", '"copy ', '"copy --fast ')
    edit(repo, "specs/many.yaml", "b_table", "other")
    assert "copy --fast dev.other" in diff(repo)


@pytest.mark.parametrize(("targets", "status"), [((), 1), (("specs/raw.yaml",), 0)])
def test_a_renamed_task_that_is_waited_for(repo, targets, status):
    repo.write({"specs/raw.yaml": RAW.replace("id: publish", "id: done").replace(">> publish", ">> done")})
    shown = diff(repo, *targets, status=status)
    assert "! raw: task publish is renamed to done, but wait in mart still waits for it" in shown
    assert "edge" not in shown and "removed" not in shown
    edit(repo, "specs/mart.yaml", "publish", "done")
    assert "Take care" not in diff(repo, *targets)


def test_a_task_that_is_renamed_and_edited(repo):
    renamed = RAW.replace("id: load", "id: fetch").replace("load >>", "fetch >>")
    repo.write({"specs/raw.yaml": renamed})
    edit(repo, "sql/load.sql", "SELECT a", "SELECT b")
    shown = diff(repo)
    assert "~ renamed task load -> fetch\n  ~ task fetch: sql\n" in shown and "edge" not in shown
    edit(repo, "specs/raw.yaml", "fetch >> publish", "publish >> fetch")
    assert "- task load" in diff(repo)


def test_a_renamed_dag(repo):
    edit(repo, "specs/mart.yaml", "dag_id: mart", "dag_id: shop")
    shown = diff(repo, "--ungrouped")
    assert "! mart: looks renamed to shop; Airflow takes that for a new DAG with no history, and starts" in shown
    assert "+ shop: 2 tasks" in shown and "In shop" not in shown
    edit(repo, "specs/mart.yaml", "1h", "2h")
    assert "renamed" not in diff(repo)


def test_many_dags_are_named_once_above_their_hazards(repo):
    edit(repo, "specs/many.yaml", "{assets: [gs://acme/raw]}", "0 6 * * *, catchup: true")
    _, hazards, _ = diff(repo).split("\n\n")
    assert hazards.startswith("Take care in 8 DAGs\n  copy_1, ") and hazards.count("copy_8") == 1
    assert "\n  ! the schedule changes" in hazards and "\n  ! catchup is turned on" in hazards


def test_a_removed_dag_that_others_need(repo):
    (repo.path / "specs/raw.yaml").unlink()
    shown = diff(repo, "specs/raw.yaml")
    assert (
        "- raw: 2 tasks" in shown
        and "wait in mart still waits for it" in shown
        and "again in mart still triggers it" in shown
    )


@pytest.mark.parametrize(
    "broken",
    [
        {"specs/raw.yaml": "dag: ["},
        {"specs/moved.yaml": "dag: ["},
        {"specs/raw.yaml": RAW, "dagsmith.yaml": "specs: ["},
    ],
)
def test_an_error_on_either_side_is_no_removal_or_addition(repo, broken):
    (repo.path / "specs/raw.yaml").unlink()
    repo.write(broken)
    shown = diff(repo, status=1)
    assert "an error in the working tree" in shown and "removed" not in shown
    commit()
    (repo.path / "specs/moved.yaml").unlink(missing_ok=True)
    repo.write(FILES)
    shown = diff(repo)
    assert "an error at HEAD" in shown and "added" not in shown


def test_from_a_subfolder_and_with_an_environment(repo, monkeypatch):
    edit(repo, "dagsmith.yaml", "live", "real")
    monkeypatch.chdir(repo.path / "sql")
    assert "no change" in diff(repo)
    assert "copy live.t1 -> copy real.t1" in diff(repo, "--env", "prod", "../specs")


def test_links_are_followed_as_the_revision_has_them(repo):
    (repo.path / "sql").rename(repo.path / "queries")
    (repo.path / "sql").symlink_to("queries")
    commit()
    (repo.path / "sql").unlink()
    (repo.path / "queries").rename(repo.path / "sql")
    assert "no change in 10 DAGs" in diff(repo)


def test_a_submodule_is_read_at_its_own_commit(repo):
    git("rm", "-r", "--cached", "sql")
    for step in (["init"], ["add", "-A"], ["commit", "-m", "SQL"]):
        git("-C", "sql", *step)
    commit()
    edit(repo, "sql/load.sql", "SELECT a", "SELECT b")
    assert "+SELECT b" in diff(repo)


def test_it_writes_nothing_and_runs_no_filter(repo):
    repo.write({".gitattributes": "* filter=note diff=note\n"})
    commit()
    for key in ("filter.note.smudge", "filter.note.clean", "diff.note.textconv"):
        git("config", key, "touch ran; cat")
    edit(repo, "sql/load.sql", "SELECT a", "SELECT b")

    def state():
        return {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}

    before = state()
    assert "+SELECT b" in diff(repo)
    assert state() == before


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["nope"], "git knows no commit `nope`"),
        (["HEAD:specs"], "git knows no commit"),
        (["HEAD..HEAD"], "`main...` is where"),
        (["mian..."], "did you mean `main`?"),
        (["specs"], "as in `dagsmith diff HEAD specs`"),
        (["--", "--output=x"], "is not a revision"),
        (["HEAD", "spces"], "did you mean `specs`?"),
        (["HEAD", "sql"], "neither side has a spec"),
    ],
)
def test_a_bad_request_is_explained(repo, args, said):
    done = repo.cli("diff", *args)
    assert (done.exit_code, done.stdout) == (1, "")
    assert said in done.stderr


def test_outside_a_repository(repo):
    shutil.rmtree(repo.path / ".git")
    assert "cannot open a git repository" in repo.cli("diff", "HEAD").stderr
    git("init")
    assert "nothing is committed yet" in repo.cli("diff", "HEAD").stderr


def test_three_dots_leave_out_what_others_have_merged(repo):
    git("branch", "work")
    edit(repo, "sql/load.sql", "SELECT a", "SELECT theirs")
    commit()
    git("checkout", "work")
    edit(repo, "sql/where.sql", "true", "ours")
    whole, own = (repo.cli("diff", revision) for revision in ("main", "main..."))
    assert "-SELECT theirs" in whole.stdout and "`main...` leaves them out" in whole.stderr
    assert "ours" in own.stdout and "theirs" not in own.stdout and own.stderr == ""
    git("checkout", "--orphan", "apart")
    commit()
    assert "share no commit" in repo.cli("diff", "main...HEAD").stderr


@pytest.mark.parametrize(
    "field",
    [
        "bash_command: sync --password %s",
        'bash_command: "a\\nsync --password %s\\nb"',
        "bash_command: a, env: {API_KEY: %s}",
    ],
)
def test_a_changed_secret_is_shown_as_changed_and_masked(repo, field):
    repo.write({"specs/raw.yaml": RAW.replace("bash_command: publish", field % "first-123")})
    commit()
    edit(repo, "specs/raw.yaml", "first-123", "second-456")
    shown = diff(repo)
    assert "(a secret changed)" in shown and "********" in shown
    assert "first" not in shown and "second" not in shown


def test_an_authors_text_stays_text_in_markdown(repo):
    edit(repo, "sql/load.sql", "FROM t", "FROM t /*\n```\n<b>x</b>\n*/")
    edit(repo, "specs/raw.yaml", "command: publish", "command: '`<b>` @all'")
    shown = diff(repo, "--format", "markdown")
    assert "`publish` -> `` `<b>` @all ``" in shown
    assert "  ````diff\n" in shown and "  +```\n  +<b>x</b>\n" in shown and "\n  ````\n" in shown


def test_what_is_added_is_shown_whole(repo):
    task = "\n  - {task_id: x, operator: BashOperator, bash_command: %s, env: {TOKEN: hunter2hunter2}}"
    edit(repo, "specs/raw.yaml", "tasks:", "tasks:" + task % "one")
    edit(repo, "specs/mart.yaml", "tasks:", "tasks:" + task % "two")
    repo.write({"specs/new.yaml": RAW.replace("dag_id: raw", "dag_id: new")})
    shown = diff(repo)
    for dag, command in (("raw", "one"), ("mart", "two")):
        assert f"In {dag}\n  + task x (BashOperator)\n      +bash_command: {command}\n" in shown
    assert "In new\n  + task load (BigQueryInsertJobOperator)\n      +sql:\n      +  SELECT a\n" in shown
    assert "+ edge load >> publish" in shown
    assert "hunter2" not in shown
    assert "labels" not in shown


PYTHON = {
    "dagsmith.yaml": "python_path: [src]\n" + FILES["dagsmith.yaml"],
    "src/shop/__init__.py": "",
    "src/shop/jobs.py": "def load():\n    from . import db",
    "src/shop/db.py": "import shop.jobs\nHOST = 'a'",
    "src/shop/other.py": "def tidy(): pass",
    "src/alerts.py": "def failed(context): pass",
    "specs/shop.yaml": """\
        dag: {dag_id: shop, on_failure_callback: alerts.failed}
        default_args: {on_retry_callback: alerts.failed}
        tasks:
          - {task_id: load, operator: PythonOperator, python_callable: shop.jobs.load}
          - {task_id: tidy, decorator: task, python_callable: shop.other.tidy}
        """,
}


def test_the_tasks_that_run_changed_code_are_listed(repo):
    repo.write(PYTHON)
    commit()
    edit(repo, "src/shop/db.py", "'a'", '"a"  # the same')
    assert "no change" in diff(repo)
    edit(repo, "src/shop/db.py", '"a"', '"b"')
    edit(repo, "src/alerts.py", "pass", "print(context)")
    assert diff(repo).splitlines()[2:] == [
        "In shop",
        "  ~ DAG shop (runs changed code in alerts)",
        "  ~ tasks load, tidy (runs changed code in alerts)",
        "  ~ task load (runs changed code in shop.db)",
    ]


def test_a_deleted_package_that_is_still_imported_is_a_hazard(repo):
    repo.write(PYTHON)
    repo.cli("generate")
    commit()
    shutil.rmtree(repo.path / "src/shop")
    assert "! shop: shop is gone from your Python but is still imported" in diff(repo)
