"""Check each wait and trigger against the other DAG: its runs, its tasks and its params."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dagsmith.checks import Reports
from dagsmith.checks.summary import DagLink, Summary, by_id
from dagsmith.diagnostics import Note, Problem, Report, Severity, rule
from dagsmith.diagnostics.suggest import is_only_a_typo, obvious_match
from dagsmith.jinja.tags import has_jinja
from dagsmith.model.calendar import YEAR, fire_minutes
from dagsmith.model.schedule import duration_in_words
from dagsmith.model.values import Call, Text, Value, entries_of, items_of, parts, text_of
from dagsmith.spec.params import INVALID_PARAM, check_override

_DATES_EXAMPLE = """
    dag: {dag_id: orders, schedule: 30 6 * * *, start_date: 2026-01-01}
    tasks: [{task_id: wait_for_raw, operator: ExternalTaskSensor, external_dag_id: raw, timeout: 5m%s}]
    # file: raw.yaml
    dag: {dag_id: raw, schedule: 0 5 * * *, start_date: 2026-01-01}
    """
DATES_DO_NOT_MATCH = rule.warning(
    "dates-do-not-match",
    """ExternalTaskSensor looks for the run whose logical date is exactly its own, less `execution_delta`. DagSmith
    compares the next year of both schedules, clock changes included.""",
    bad=_DATES_EXAMPLE % "",
    good=_DATES_EXAMPLE % ", execution_delta: 1h30m",
)

_MOST_DELTAS_TRIED = 50
_LAST_DAY = date(9000, 1, 1)
_LONGEST_DELTA = timedelta(days=5 * 366)


class _Cron(NamedTuple):
    cron: str
    zone: ZoneInfo
    data_interval: bool

    def minutes(self, first: date, last: date, origin: int) -> int:
        return fire_minutes(self.cron, self.zone, first, last, origin, data_interval=self.data_interval)


def links_fit_the_other_dag(summaries: Sequence[Summary], reports: Reports) -> None:
    dags = by_id(summaries)
    triggered = {link.dag.text for summary in summaries for link in summary.links if link.triggers}
    undated = _undated_triggers(summaries)
    for own in summaries:
        for link in (link for link in own.links if link.dag.text in dags):
            other, report = dags[link.dag.text], reports(own)
            if not link.triggers and link.delta is not None:
                _check_triggered_date(link, own, other, undated, report)
            if other.id not in triggered and not link.triggers and _has_no_dates(other):
                why = "is partitioned" if other.schedule.partitioned else "does not run by the clock"
                message = f"`{other.id}` {why}, so its runs have no date by which this sensor could find them"
                advice = "give that DAG's task an outlet, and schedule this DAG on that asset"
                notes = [Note("the other DAG's schedule", other.schedule.span)]
                report.add(DATES_DO_NOT_MATCH, link.dag.span, message, advice, notes=notes)
            elif other.id not in triggered and link.delta is not None:  # a triggered run can have any date
                _check_dates(link, own, other, report)
            if other.complete:
                _check_names(link, other, report)
            _check_conf(link, other, report)
            if link.conf_is_known:
                _check_conf_keys(link, other, report)


def _has_no_dates(dag: Summary) -> bool:
    return dag.schedule.is_never_dated and bool(dag.target.context.need_a_date)


def _undated_triggers(summaries: Sequence[Summary]) -> dict[tuple[str, str], DagLink]:
    """Return the triggers of the DAGs that no trigger gives a date, by the ids of the starting and the started DAG."""
    triggers = [(each.id, link) for each in summaries for link in each.links if link.triggers]
    dated = {link.dag.text for _, link in triggers if link.sets_date}
    return {(id, link.dag.text): link for id, link in triggers if link.dag.text not in dated}


def _check_triggered_date(
    link: DagLink, own: Summary, other: Summary, undated: Mapping[tuple[str, str], DagLink], report: Report
) -> None:
    """Check a wait between two DAGs of which one starts the other."""
    for first, started in ((own, other), (other, own)) if own is not other else ():
        if started.schedule.is_manual and (trigger := undated.get((first.id, started.id))):
            message = f"a triggered run of `{started.id}` is dated at its own start, so the two dates are never equal"
            advice = 'give the trigger `logical_date: "{{ logical_date }}"`'
            advice += ", or use `wait_for_completion: true` in place of this sensor" if first is own else ""
            report.add(DATES_DO_NOT_MATCH, link.dag.span, message, advice, notes=[Note("the trigger", trigger.span)])


def _check_dates(link: DagLink, own: Summary, other: Summary, report: Report) -> None:
    if problem := _date_problem(link, own, other):
        span = link.delta_span or link.dag.span
        places = {"the sensor": link.span, "the other DAG's schedule": other.schedule.span}
        notes = [Note(label, at) for label, at in places.items() if at.is_written and not at.same_line(span)]
        report.add(DATES_DO_NOT_MATCH, span, *problem, notes=notes)


def _date_problem(link: DagLink, own: Summary, other: Summary) -> Problem | None:
    """Return why the sensor will not find the run that it waits for, if the two specs show that."""
    mine, theirs = own.schedule, other.schedule
    if not (mine.known and theirs.known) or mine.is_manual or abs(link.delta or 0) > _LONGEST_DELTA.total_seconds():
        return None
    if not theirs.is_timed or not mine.is_timed:
        untimed = own if theirs.is_timed else other
        message = f"`{untimed.id}` does not run by the clock, so the two DAGs' dates will hardly ever be equal"
        return Problem(message, "link them with an asset or a trigger, or pick the run with `execution_date_fn`")
    if theirs.keyword == "@once":
        return _only_run_problem(link, own, other)
    first = max([date.today(), *(each.start.date() for each in (own, other) if each.start)])
    if other.end and other.end.date() < min(first, _LAST_DAY) + YEAR and _outlasts(link, own, other.end):
        message = f"`{other.id}` has no runs after its `end_date`, {other.end:%Y-%m-%d}, and this sensor goes on"
        return Problem(message, "end this DAG or the sensor then too, or move that `end_date`")
    crons = (_Cron(each.schedule.cron, each.timezone, each.schedule.data_interval) for each in (own, other))
    return _compare_runs(*crons, int(link.delta or 0), link.timeout, other.id, min(first, _LAST_DAY))


def _only_run_problem(link: DagLink, own: Summary, other: Summary) -> Problem | None:
    """Check a wait on an `@once` DAG, whose only run is dated at its `start_date`."""
    if own.schedule.keyword != "@once":
        message = f"`{other.id}` runs only once, but this sensor looks for another date in each of its own runs"
        return Problem(message, "return the date of that one run from `execution_date_fn`")
    if not (own.start and other.start):
        return None
    mine, theirs = (
        at.replace(tzinfo=at.tzinfo or dag.timezone) for at, dag in ((own.start, own), (other.start, other))
    )
    if (gap := mine.timestamp() - theirs.timestamp()) == link.delta:
        return None
    message = f"the only run of `{other.id}` is dated {theirs:%Y-%m-%d %H:%M}, and this sensor looks for another date"
    return Problem(message, f"set `execution_delta: {duration_in_words(gap)}`" if gap else "remove `execution_delta`")


def _outlasts(link: DagLink, own: Summary, other_end: datetime) -> bool:
    """Return whether the sensor still looks for runs a day or more after the other DAG has ended."""
    ends = [each.timestamp() for each in (link.end, own.end) if each]
    return not ends or min(ends) - (link.delta or 0) - other_end.timestamp() >= timedelta(days=1).total_seconds()


@lru_cache(maxsize=1024)
def _compare_runs(
    own: _Cron, other: _Cron, delta: int, timeout: float | None, name: str, first: date
) -> Problem | None:
    """Compare a year of two cron schedules, from the day `first`.

    The runs of a schedule are an int with one bit for each minute, so one shift applies `delta` to all of them.
    """
    if own == other and not delta:
        return None
    margin = YEAR * (1 + abs(delta) // int(YEAR.total_seconds()) + bool(delta))
    origin = int(datetime.combine(first - margin - timedelta(days=1), time(), UTC).timestamp())
    mine = own.minutes(first, first + YEAR, origin)
    theirs = other.minutes(first - margin, first + YEAR + margin, origin)
    if not mine or not theirs:
        return None
    missed = mine if delta % 60 else mine ^ (mine & _shifted(theirs, delta // 60))
    if not missed:
        return _starts_too_late(_by_start_delay(mine, own), _by_start_delay(theirs, other), delta // 60, timeout, name)
    if missed == mine:
        message = f"`{name}` never has a run of the date that this sensor looks for"
    else:
        earliest = datetime.fromtimestamp(origin + 60 * ((missed ^ (missed - 1)).bit_length() - 1), own.zone)
        example = f"{earliest:%Y-%m-%d %H:%M}"
        message = f"`{name}` only sometimes has a run of the date that this sensor looks for; not for {example}"
    gap, fits = _best_delta(mine, theirs)
    if fits:
        advice = f"set `execution_delta: {duration_in_words(60 * gap)}`" if gap else "remove `execution_delta`"
        return Problem(message, advice)
    in_one_zone = other._replace(zone=own.zone).minutes(first - margin, first + YEAR + margin, origin)
    one_zone = "give both DAGs one time zone, or " if in_one_zone and _best_delta(mine, in_one_zone)[1] else ""
    nearest = f"no single `execution_delta` fits all year (`{duration_in_words(60 * gap)}` comes nearest)"
    return Problem(message, f"{nearest}; {one_zone}use `execution_date_fn`")


def delta_of_latest_run(own: Summary, other: Summary) -> int | None:
    """Return the `execution_delta`, in seconds, that always finds the other DAG's latest run, if there is one."""
    if not all(each.schedule.has_cron_times and not each.schedule.undated_runs for each in (own, other)):
        return None
    first = min(_LAST_DAY, max([date.today(), *(each.start.date() for each in (own, other) if each.start)]))
    crons = (_Cron(each.schedule.cron, each.timezone, each.schedule.data_interval) for each in (own, other))
    (mine, my_delays), (theirs, their_delays) = (_year_of_runs(each, first) for each in crons)
    gaps = [gap for gap, _ in islice(_by_gap(mine, theirs), 2)] if my_delays and their_delays else []
    # With a data interval a run is dated one interval before its start, so unequal intervals shift the dates.
    if len(gaps) != 1 or (my_delays != their_delays and max(len(my_delays), len(their_delays)) > 1):
        return None
    return 60 * (gaps[0] + min(their_delays) - min(my_delays))


@lru_cache(maxsize=256)
def _year_of_runs(schedule: _Cron, first: date) -> tuple[int, set[int]]:
    """Return the runs as `_compare_runs` has them, and the minutes by which a run can start after its date."""
    origin = int(datetime.combine(first - timedelta(days=1), time(), UTC).timestamp())
    runs = schedule.minutes(first, first + YEAR, origin)
    return runs, set(_by_start_delay(runs, schedule) if runs else ())


def _shifted(runs: int, minutes: int) -> int:
    return runs << minutes if minutes >= 0 else runs >> -minutes


def _by_gap(runs: int, marks: int) -> Iterator[tuple[int, int]]:
    """Group the runs by how many minutes each comes after the latest of `marks`. The shortest gap comes first."""
    covered = [marks]  # item n has the 2**n minutes that start at each mark
    runs &= -(marks & -marks)  # those before the first mark have no gap
    gap = 0
    while runs:
        level = 0
        while not runs & covered[level] << gap:  # leap over gaps that no run has, twice as far each time
            gap += 1 << level
            if level + 1 == len(covered):
                covered.append(covered[level] | covered[level] << (1 << level))
            level += 1
        for finer in reversed(range(level)):
            if not runs & covered[finer] << gap:
                gap += 1 << finer
        found = runs & marks << gap
        yield gap, found
        runs ^= found
        gap += 1


@lru_cache(maxsize=256)
def _best_delta(mine: int, theirs: int) -> tuple[int, bool]:
    """Return the `execution_delta`, in minutes, that misses the fewest runs, and whether it misses none."""
    misses = {}
    for gap, _ in islice(_by_gap(mine, theirs), _MOST_DELTAS_TRIED):
        misses[gap] = (mine ^ (mine & theirs << gap)).bit_count()
        if not misses[gap]:
            return gap, True
    return min(misses, key=misses.__getitem__, default=0), False


@lru_cache(maxsize=64)
def _by_start_delay(runs: int, schedule: _Cron) -> Mapping[int, int]:
    """Group the runs by how many minutes after its logical date each starts: with a data interval, at its end."""
    if not schedule.data_interval:
        return {0: runs}
    return {gap + 1: ends >> gap + 1 for gap, ends in _by_gap(runs, runs << 1)}


def _starts_too_late(
    mine: Mapping[int, int], theirs: Mapping[int, int], delta: int, timeout: float | None, name: str
) -> Problem | None:
    """Return a problem if the other run starts only after the sensor has timed out. See `_by_start_delay`."""
    lags = sorted(((60 * (other - own - delta), own, other) for own in mine for other in theirs), reverse=True)
    for lag, own, other in lags:
        if timeout is not None and lag > timeout and mine[own] & _shifted(theirs[other], delta):
            delay = duration_in_words(lag)
            message = f"that run of `{name}` starts up to {delay} after this one, so the sensor times out"
            advice = "wait for an earlier run with `execution_delta`, or give both DAGs the same `data_interval`"
            return Problem(message, advice)
    return None


_TASK_EXAMPLE = """
    tasks:
      - {task_id: wait_for_it, operator: ExternalTaskSensor, timeout: 5m, external_dag_id: raw, external_task_id: %s}
    # file: raw.yaml
    dag: {dag_id: raw}
    tasks: [{task_id: publish, operator: EmptyOperator}]
    """
UNKNOWN_EXTERNAL_TASK = rule.error(
    "unknown-external-task",
    "The sensor names a task or group that the other DAG lacks, so it would wait until it times out.",
    bad=_TASK_EXAMPLE % "pubish",
    good=_TASK_EXAMPLE % "publish",
)


def _check_names(link: DagLink, other: Summary, report: Report) -> None:
    for name in link.tasks:
        if name.text not in other.tasks:
            _report_unknown(name, "task", other, report)
    if link.group and link.group.text not in other.groups:
        _report_unknown(link.group, "group", other, report)


def _report_unknown(name: Text, kind: str, other: Summary, report: Report) -> None:
    known, rest = (other.tasks, other.groups) if kind == "task" else (other.groups, other.tasks)
    message = f"the DAG `{other.id}` has no {kind} `{name.text}`"
    if name.text in rest:
        field = "external_task_group_id" if kind == "task" else "external_task_id"
        report.add(UNKNOWN_EXTERNAL_TASK, name.span, message, f"name it with `{field}`")
    elif grouped := next((id for id in known if id.endswith(f".{name.text}")), None):
        report.add(UNKNOWN_EXTERNAL_TASK, name.span, message, f"write `{grouped}`, with the group's prefix")
    else:
        report.unknown(UNKNOWN_EXTERNAL_TASK, name.span, message, name.text, tuple(known), f"name one of its {kind}s")


_TRIGGER_EXAMPLE = """
    tasks: [{task_id: start, operator: TriggerDagRunOperator, trigger_dag_id: %s, conf: {%s: eu}}]
    # file: refunds.yaml
    dag: {dag_id: refunds, params: {region: {type: string}}}
    """
MISSPELT_DAG = rule.warning(
    "misspelt-dag",
    "No DAG here has this id, but one has nearly the same. An id that resembles none is taken to be defined elsewhere.",
    bad=_TRIGGER_EXAMPLE % ("refudns", "region"),
    good=_TRIGGER_EXAMPLE % ("refunds", "region"),
)
MISSING_CONF = rule.warning(
    "missing-conf",
    """The other DAG needs a key that this trigger's `conf` lacks: a param with no default, or a key that its Jinja
    reads from `dag_run.conf`. A misspelt key is ignored, so the run would use the param's default.""",
    bad=_TRIGGER_EXAMPLE % ("refunds", "area"),
    good=_TRIGGER_EXAMPLE % ("refunds", "region"),
)


def linked_dags_are_spelt_right(summaries: Sequence[Summary], reports: Reports) -> None:
    ids = {summary.id for summary in summaries}
    unknown = [(own, link.dag) for own in summaries for link in own.links if link.dag.text not in ids]
    near = {name: _misspelt(name, ids) for name in {name.text for _, name in unknown}}
    for own, name in unknown:
        if (meant := near[name.text]) and meant != own.id:
            message, advice = f"no DAG here has the id `{name.text}`", f"did you mean `{meant}`?"
            reports(own).add(MISSPELT_DAG, name.span, message, advice, suggestion=meant)


def _misspelt(word: str, known: Collection[str]) -> str | None:
    """Return the known word that differs only by a typo, its letter case, `-` for `_`, or a file ending."""
    folded = word.lower().replace("-", "_").removesuffix(".py").removesuffix(".yaml")
    if same := min((each for each in known if each.lower().replace("-", "_") == folded), default=None):
        return same
    meant = obvious_match(word, known)
    return meant if meant and is_only_a_typo(word, meant) else None


def _check_conf_keys(link: DagLink, other: Summary, report: Report) -> None:
    params = {str(name): param for name, param in entries_of(other.params).items()}
    required = [name for name, param in params.items() if _is_required(param)]
    for conf in link.confs or (None,):
        given = {str(name): value for name, value in entries_of(conf).items()}
        absent = [name for name in (*params, *other.conf_keys) if name not in given]
        for name, value in given.items():
            if name not in params and name not in other.conf_keys and (meant := _misspelt(name, absent)):
                report.add(MISSING_CONF, value.span, f"`{other.id}` does not use `{name}`", f"did you mean `{meant}`?")
                absent = [each for each in absent if each != meant]
        for name in dict.fromkeys(name for name in absent if name in required or name in other.conf_keys):
            message = f"`{other.id}` needs `{name}`, and this trigger does not pass it"
            report.add(MISSING_CONF, (conf or link.dag).span, message, f"add `{name}` under `conf`")


def _types_of(param: Value | None) -> set[str | None]:
    return set(map(text_of, items_of(param.kwargs.get("type")))) if isinstance(param, Call) else set()


def _is_required(param: Value) -> bool:
    has_default = not isinstance(param, Call) or bool(param.args) or "default" in param.kwargs
    return not has_default and bool(types := _types_of(param)) and "null" not in types


def _check_conf(link: DagLink, other: Summary, report: Report) -> None:
    for name, value in (each for conf in link.confs for each in entries_of(conf).items()):
        param = entries_of(other.params).get(name)
        is_jinja, types = isinstance(value, Text) and has_jinja(value.text), _types_of(param)
        if is_jinja and link.conf_is_text and types and types.isdisjoint(("string", None)):
            message = f"Jinja gives text here, and the param `{name}` of `{other.id}` does not take text"
            advice = "set `render_template_as_native_obj: true` under `dag`"
            report.add(INVALID_PARAM, value.span, message, advice, severity=Severity.WARNING)
        if param is None or any(isinstance(part, Text) and has_jinja(part.text) for part in parts(value)):
            continue
        trial = Report()
        check_override(param, value, other.target, trial)
        for problem in (each for each in trial.diagnostics if each.span == value.span):
            advice, notes = f"change the value, or the Param of `{other.id}`", [Note("the Param", param.span)]
            report.add(INVALID_PARAM, value.span, problem.message, advice, notes=notes, severity=Severity.WARNING)
