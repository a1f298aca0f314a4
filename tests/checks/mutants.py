"""The example pipelines with one thing broken or changed."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "examples"
PIPELINES, LIB = EXAMPLES / "pipelines", EXAMPLES / "lib"


def _choices(text):
    return [line.strip() for line in re.split(r"\n| ; ", text) if line.strip()]


VALUES = yaml.safe_load(r"""
    [null, "", " ", 0, -1, 1.5, 99999999999999999999, true, false, "no", x, two words, "a\nb", "é'\"\\", [], [x],
     [1],
     [[x]], [null], {}, {a: b}, {1: 2}, 5m, -5m, "2026-02-30", 2026-03-01, 9999-12-31, "@daily", "* * * * *", a.b,
     x.sql,
     /x.sh, gs://b/x.json, "${#x}", "${VAR__NONE__VAR}", {$literal: "{{ x"}, {$env: PATH}, {$import: os.sep},
     {$env: UNSET_NAME, default: x}, {$call: builtins.str}, {$output: nobody}]
""")
IDS = [*_choices("class ; 1st ; a-b ; a.b ; a..b ; a b ; é ; dag ; DAG ; task ; None ; _ ; datetime"), "x" * 251]
JINJA = _choices("""
    {{ ds }} ; {{ ds } ; {{ dss }} ; {{ }} ; {% if ds %} ; {% endif %} ; {# note ; {# note #} ; {{ ds | nope }}
    {{ execution_date }} ; {{ next_ds }} ; {{ conf }} ; {{ dag_run.run_after }} ; {{ dag_run.conf.get('a') }}
    {{ params.nope }} ; {{ params['nope'] }} ; {{ params.nope | default(1) }} ; {{ params.items }} ; {{ nope.a }}
    {{ macros.nope() }} ; {{ macros.ds_add(ds, 1) }} ; {{ macros.datetime.nope() }} ; {{ macros.ds_add(ds) }}
    {{ var.value.nope }} ; {{ var.nope }} ; {{ var.value.get('a', 1) }} ; {{ conn.nope.host }} ; {{ ds is nope }}
    {{ ti.xcom_pull(task_ids='nope') }} ; {{ ti.try_number }} ; {{ task.task_id }} ; {{ dag.dag_id }} ; {{ ds | ds }}
    {% include 'nope.sql' %} ; {% include 'nope.sql' ignore missing %} ; {% raw %}{{ a }}{% endraw %} ; {{ ds.year }}
    {% for a in [1] %}{{ a }}{% endfor %} ; {% set a = 1 %}{{ a }} ; {{ logical_date.year }} ; {{ dag_run.nope }}
    {{ triggering_asset_events }} ; {{ triggering_dataset_events }} ; {{ test_mode }} ; {% break %} ; {{ self_id }}
""")
OPERATORS = _choices("""
    EmptyOperator ; BashOperator ; PythonOperator ; BranchPythonOperator ; ShortCircuitOperator ; BashSensor ; TaskGroup
    PythonSensor ; ExternalTaskSensor ; BigQueryCheckOperator ; BigQueryInsertJobOperator ; SQLExecuteQueryOperator
    GCSListObjectsOperator ; GCSToGCSOperator ; LatestOnlyOperator ; airflow.operators.bash.BashOperator ; BaseOperator
""")
TASK_FIELDS = yaml.safe_load("""
    {trigger_rule: [always, all_done, dummy, all_done_min_one_success], sla: [1h], pool: [a b, p], pool_slots: [0, 2],
     priority_weight: [-1], weight_rule: [upstream, up], executor: [LocalExecutor, big], as_setup: [true],
     as_teardown: [true], soft_fail: [true], deferrable: [true], mode: [reschedule], max_wait: [1m], email: [a@b.c],
     start_date: [2027-01-01], end_date: [2020-01-01], params: [{a: 1}, {limit: x}], outlets: [[s3://b/k], [""]],
     wait_for_downstream: [true], max_active_tis_per_dag: [0], retry_exponential_backoff: [true, 2], doc_md: [x.md],
     expand: [{params: [{a: 1}]}, {retries: [1]}, {env: [{A: b}]}], task_concurrency: [1], resources: [{cpus: 1}],
     on_success_callback: [json.dumps], location: [EU], project_id: [p], when: [false], map_index_template: ["{{ a }}"]}
""")
DAG_FIELDS = yaml.safe_load("""
    {schedule: [null, "@once", "@continuous", {every: 5m}, {assets: [a]}, {cron: 0 6 * * *, assets: [a]}, 0 0 31 2 *],
     timezone: [Asia/Tokyo, Mars], catchup: [true], fail_fast: [true], render_template_as_native_obj: [true],
     data_interval: [true, false], max_active_runs: [0, 5], end_date: [2020-01-01], default_view: [graph], tags: [x],
     template_searchpath: [sql], owner_links: [{a: b}], access_control: [{a: [can_read]}], doc_md: [x.md],
     concurrency: [2], dagrun_timeout: [0], sla_miss_callback: [json.dumps], dag_display_name: [é]}
""")


@dataclass
class Mutant:
    spec: dict
    files: dict
    dice: random.Random
    change: str = ""

    def slot(self, wanted=lambda key, value: True):
        """A map or list of the spec, and one of its keys."""
        return self.dice.choice([(owner, key) for owner, key in _slots(self.spec) if wanted(key, owner[key])])

    def task(self):
        return self.slot(lambda key, value: key == "operator")[0]

    def misspelt(self, word):
        at = self.dice.randrange(len(word))
        middle = self.dice.choice(["", word[at] * 2, word[at].swapcase(), self.dice.choice("x_.{}%'/ ")])
        return word[:at] + middle + word[at + 1 :]


def _slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        if key != "metadata":  # any text is right there
            yield node, key
            yield from _slots(node[key])


def _is_text(_key, value):
    return isinstance(value, str) and value


def _put(owner, key, value):
    owner[key] = value
    return f"{key} = {value!r}"


def remove(mutant):
    owner, key = mutant.slot()
    del owner[key]
    return key


def misspell_key(mutant):
    owner, key = mutant.slot(lambda key, value: isinstance(key, str))
    return _put(owner, mutant.misspelt(key), owner.pop(key))


def misspell_value(mutant):
    owner, key = mutant.slot(_is_text)
    return _put(owner, key, mutant.misspelt(owner[key]))


def replace_value(mutant):
    return _put(*mutant.slot(), mutant.dice.choice(VALUES))


def borrow_field(mutant):
    owner, key = mutant.slot(lambda key, value: isinstance(key, str) and key != "tasks")
    return _put(mutant.task(), key, json.loads(json.dumps(owner[key])))


def repeat_item(mutant):
    owner, key = mutant.slot(lambda key, value: isinstance(key, int))
    owner.append(owner[key])
    return owner[key]


def rename_everywhere(mutant):
    owner, key = mutant.slot(lambda key, value: key in ("task_id", "group_id"))
    old, new = owner[key], mutant.dice.choice(IDS)
    mutant.spec = json.loads(re.sub(rf"\b{old}\b", new, json.dumps(mutant.spec)))
    return f"{old} to {new}"


def add_jinja(mutant):
    owner, key = mutant.slot(lambda key, value: _is_text(key, value) and key not in ("operator", "task_id"))
    return _put(owner, key, mutant.dice.choice(JINJA) + owner[key])


def misspell_jinja(mutant):
    owner, key = mutant.slot(lambda key, value: _is_text(key, value) and "{{" in value)
    return _put(owner, key, re.sub(r"\{\{.*?\}\}", lambda tag: mutant.misspelt(tag[0]), owner[key], count=1))


def add_edge(mutant):
    names = [owner[key] for owner, key in _slots(mutant.spec) if key in ("task_id", "group_id")]
    one, other, third = mutant.dice.choices(names, k=3)
    lines = [f"{one} >> {other}", f"{one} << [{other}, {third}]", f'{one} >> "label" >> {other}']
    mutant.spec["dependencies"].append(mutant.dice.choice(lines))
    return mutant.spec["dependencies"][-1]


def swap_operator(mutant):
    return _put(mutant.task(), "operator", mutant.dice.choice(OPERATORS))


def _add_field(mutant, owner, fields):
    name = mutant.dice.choice(list(fields))
    return _put(owner, name, mutant.dice.choice(mutant.dice.choice([fields[name], fields[name], VALUES])))


def add_task_field(mutant):
    return _add_field(mutant, mutant.task(), TASK_FIELDS)


def add_default(mutant):
    return _add_field(mutant, mutant.spec["default_args"], TASK_FIELDS)


def add_dag_field(mutant):
    return _add_field(mutant, mutant.spec["dag"], DAG_FIELDS)


def change_file(mutant):
    name = mutant.dice.choice(list(mutant.files))
    text = mutant.files.pop(name)
    new = mutant.dice.choice([None, b"\xff", b"", *(each.encode() for each in mutant.dice.sample(JINJA, 9))])
    if new is not None:
        mutant.files[name] = new and text + new
    return f"{name}: {new}"


KINDS = (
    *(remove, misspell_key, misspell_value, replace_value, borrow_field, repeat_item, rename_everywhere, add_jinja),
    *(misspell_jinja, add_edge, swap_operator, add_task_field, add_default, add_dag_field, change_file),
)


def _sound_examples():
    for path in sorted(PIPELINES.glob("*.yaml")):
        text = json.dumps(yaml.safe_load(path.read_text(encoding="utf-8")), default=str)
        text = text.replace('"format": "date"', '"format": "date", "default": "2026-01-01"')  # nobody passes one
        names = re.findall(r'"((?:sql|scripts)/[\w.]+)"', text)
        yield text, {name: (PIPELINES / name).read_bytes() for name in names}


def mutants(count):
    """By DAG id. Each is seeded by its number, so a longer run begins with a shorter one."""
    examples, made = list(_sound_examples()), {}
    for number in range(count):
        dice, kind = random.Random(number), KINDS[number % len(KINDS)]
        needs = {change_file: lambda text, files: files, misspell_jinja: lambda text, files: "{{" in text}
        text, files = dice.choice([each for each in examples if kind not in needs or needs[kind](*each)])
        spec = {key: value for key, value in json.loads(text).items() if not key.startswith("x-")}
        example, spec["dag"]["dag_id"] = spec["dag"]["dag_id"], f"mutant{number}"
        mutant = made[f"mutant{number}"] = Mutant(spec, dict(files), dice)
        mutant.change = f"{example}, {kind.__name__}: {kind(mutant)}"
    return made
