"""Runs beside dbt. Each line of its input is a command, and each line of its output is an answer."""

import json
import os
import sys

from dbt.cli.main import dbtRunner
from dbt_common.behavior_flags import BehaviorFlagRendered

# For a field of its log, dbt reads the whole stack once more with each command, so the hundredth takes twice as long.
BehaviorFlagRendered._default_source = staticmethod(lambda: "tests")
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # dbt prints too
manifests = {}
for line in sys.stdin:
    folder, command, arguments = json.loads(line)
    os.chdir(folder)
    messages = []
    runner = dbtRunner(
        None if command == "parse" else manifests.get(folder),
        callbacks=[lambda event, to=messages: event.info.level in ("warn", "error") and to.append(event.info.msg)],
    )
    done = runner.invoke([command, "--log-level", "none", "--log-level-file", "none", *arguments])
    result = None
    if command == "parse":
        manifests[folder] = done.result
    elif isinstance(done.result, list):
        result = done.result
    elif hasattr(done.result, "results"):
        result = {each.node.unique_id: str(each.status) for each in done.result.results}
    problem = "\n".join([*messages, str(done.exception or "")])
    print(json.dumps([done.success, result, problem]), file=answers, flush=True)
