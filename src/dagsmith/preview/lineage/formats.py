"""Lay out the flow of data as trees of text, as a picture for Mermaid, or as JSON."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from dagsmith.diagnostics.text import printable
from dagsmith.model.tables import Access, Table
from dagsmith.preview.graph.picture import Arrow, Box, Kind, Picture
from dagsmith.preview.lineage.flow import DagTask, Flow

Row = tuple[str, str, str]
"""A line of text: the branches of a tree, a table, and a task."""

_DEEPEST = 8  # a deeper branch continues as a tree of its own
_WIDEST = 70  # one long name does not push every task to the right
_BLANK = ("", "", "")


def document_of(tasks: Iterable[DagTask]) -> dict[str, object]:
    entries = [
        {
            "dag_id": task.dag.id,
            "task_id": task.id,
            "reads": sorted({str(use.table) for use in task.tables.reads}),
            "writes": sorted({str(use.table) for use in task.tables.writes}),
            "complete": not task.is_partial,
        }
        for task in tasks
    ]
    return {"version": 1, "tasks": entries}


def picture_of(flow: Flow, tasks: Sequence[DagTask]) -> Picture:
    boxes = {
        task: Box(Kind.TASK, task.id, task.dag.id, ("partial",) * task.is_partial)
        for task in tasks
        if flow.inputs[task] or flow.outputs[task]
    }
    used = sorted({each for task in boxes for each in (*flow.inputs[task], *flow.outputs[task])})
    tables = {each: Box(Kind.ASSET, flow.names[each]) for each in used}
    arrows = [Arrow(tables[each], box) for task, box in boxes.items() for each in flow.inputs[task]]
    arrows += (Arrow(box, tables[each]) for task, box in boxes.items() for each in flow.outputs[task])
    return Picture("", "", (*tables.values(), *boxes.values()), tuple(arrows))


def rows_of(flow: Flow, table: Table | None) -> list[Row]:
    """Return the trees above and below a table. With no table, return those below all the sources."""
    if table:
        above, below = _Trees(flow, upwards=True).rows([table]), _Trees(flow, upwards=False).rows([table])
        return [("What builds it", "", ""), *above, ("What depends on it", "", ""), *below]
    derived = {each for made in flow.made_from.values() for each, sources in made.items() if sources}
    return list(_Trees(flow, upwards=False).rows(sorted(flow.names, key=derived.__contains__)))


def as_text(rows: Sequence[Row]) -> str:
    cells = [(branches + printable(name), printable(task)) for branches, name, task in rows]
    width = min(max((len(left) for left, task in cells if task), default=0), _WIDEST)
    return "\n".join(f"{left:{width}}  {task}".rstrip() for left, task in cells).strip("\n") + "\n"


class _Trees:
    """Each table has its branches only where it first appears, so the text grows no faster than the project."""

    def __init__(self, flow: Flow, *, upwards: bool) -> None:
        self._flow, self._upwards = flow, upwards
        self._seen: set[Table] = set()
        self._put_off: deque[Table] = deque()

    def rows(self, roots: Iterable[Table]) -> Iterator[Row]:
        for root in (each for each in roots if each not in self._seen):
            self._seen.add(root)
            self._put_off.append(root)
            while self._put_off:
                table = self._put_off.popleft()
                branches = self._branches(table)
                yield from _lines("", "│" * bool(branches), self._flow.names[table], self._builders(table))
                yield from self._below(branches, "", 1)
                yield _BLANK

    def _builders(self, table: Table) -> list[str]:
        tasks = self._flow.upstream.tasks.get(table, ())
        return [_label(task, table) for task in tasks] or ["(no known task builds it)"]

    def _branches(self, table: Table) -> list[tuple[Table | None, list[str]]]:
        """Return the next tables, each with the tasks that write it. None stands for the readers that write none."""
        flow = self._flow
        if self._upwards:
            inputs = {each for task in flow.upstream.tasks.get(table, ()) for each in flow.made_from[task][table]}
            return [(each, []) for each in sorted(inputs)]
        found: dict[Table | None, list[str]] = defaultdict(list)
        for task in flow.downstream.tasks.get(table, ()):
            fed: list[Table | None] = [each for each, sources in flow.made_from[task].items() if table in sources]
            for each in fed if fed or table in flow.outputs[task] else [None]:
                found[each].append(_label(task, each))
        return sorted(found.items(), key=lambda pair: (pair[0] is None, pair[0]))

    def _below(self, branches: list[tuple[Table | None, list[str]]], indent: str, depth: int) -> Iterator[Row]:
        for number, (table, tasks) in enumerate(branches, 1):
            fork, stem = ("└─ ", "   ") if number == len(branches) else ("├─ ", "│  ")
            name, named, further = self._flow.names[table] if table else "(read by)", tasks, []
            if table in self._seen:
                name += " (see above)"
            elif table:
                self._seen.add(table)
                further, named = self._branches(table), tasks or self._builders(table)
                if further and depth == _DEEPEST:
                    name, further = f"{name} (see below)", []
                    self._put_off.append(table)
            yield from _lines(indent + fork, indent + stem + "│" * bool(further), name, named)
            yield from self._below(further, indent + stem, depth + 1)


def _lines(fork: str, stem: str, name: str, tasks: list[str]) -> list[Row]:
    return [(fork, name, tasks[0] if tasks else ""), *((stem, "", task) for task in tasks[1:])]


def _label(task: DagTask, table: Table | None) -> str:
    accesses = {use.access for use in task.tables.writes if table and use.table.matches(table)}
    unusual = accesses - {Access.REPLACE, Access.CHANGE, Access.UPDATE, Access.MARK}
    marks = [each.value + " it" for each in unusual if len(accesses) == 1]
    marks += ["partial"] * task.is_partial
    return f"{task.dag.id}: {task.id}" + (f" ({', '.join(marks)})" if marks else "")
