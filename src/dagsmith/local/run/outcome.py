"""What a run came to."""

from collections import Counter
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.local.run.logs import read_log
from dagsmith.registry.catalog import Json

BAD_STATES = frozenset({"failed", "upstream_failed", "blocked", "stopped"})


class TaskEvent(Struct, frozen=True):
    task: str  # with its index, if it is mapped
    state: str  # Airflow's; or `not run`, `blocked` or `stopped`
    note: str = ""
    seconds: float | None = None  # None if it was never started
    log: str = ""


class Outcome(Struct):
    folder: Path
    tasks: dict[str, TaskEvent] = field(default_factory=dict)  # the latest of each
    problem: str = ""  # why the run as a whole broke off
    written: Json = field(default_factory=dict)  # to the emulators
    timed_out: bool = False
    finished: bool = False
    _logs: dict[str, Path] = field(default_factory=dict)

    @property
    def counts(self) -> Counter[str]:
        return Counter(each.state for each in self.tasks.values())

    @property
    def any_ran(self) -> bool:
        return any(each.seconds is not None for each in self.tasks.values())

    @property
    def ok(self) -> bool:
        """By the tasks: Airflow calls a run a success if its last tasks are, or if it has none."""
        return self.finished and self.any_ran and not self.counts.keys() & BAD_STATES

    def take(self, message: Json) -> TaskEvent | None:
        """One message from the Airflow process."""
        if "task" not in message:
            self.problem, self.written = message.get("problem", ""), message.get("written", {})
            self.finished = not self.problem
            return None
        if log := message.pop("log", None):
            self._logs[message["task"]] = Path(log)
        event = TaskEvent(**message)
        if event.seconds is not None:
            event = replace(event, log=self._log(event.task))
        self.tasks[event.task] = event
        return event

    def close(self) -> list[TaskEvent]:
        """Takes what it needs from the run's folder, once the processes are gone. Gives the stopped tasks."""
        cut_short = [each for each in self.tasks.values() if each.state == "running"]
        for each in cut_short:
            self.tasks[each.task] = replace(each, state="stopped", log=self._log(each.task))
        if not (self.finished or self.problem or self.timed_out):
            last_words = "" if cut_short else read_log(self.folder / "airflow.log").splitlines()[-20:]
            self.problem = "\n".join(["Airflow's process ended before the run did", *last_words])
        return [self.tasks[each.task] for each in cut_short]

    def _log(self, task: str) -> str:
        """The BigQuery emulator names an object by the file that holds it."""
        return read_log(self._logs[task]).replace(f"{self.folder}/.cloudstorage/", "gs://")
