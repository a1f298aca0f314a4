"""Find the uses of tables that got no inferred edge, but probably should have, each with the write it may mean."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from dagsmith.diagnostics.suggest import is_only_a_typo, obvious_match
from dagsmith.model.dag import Graph
from dagsmith.model.table_order import Stage, Step, Steps
from dagsmith.model.tables import BIGQUERY, Access, TableUse

NearMiss = tuple[TableUse, TableUse]
_ADDING = (Stage.CHANGE, Stage.REWRITE)


def near_misses(steps: Steps, graph: Graph) -> tuple[NearMiss, ...]:
    return (*_misspelt_reads(steps, graph), *_misspelt_targets(steps), *_on_other_connections(steps, graph))


class _Writers:
    """Finds the step that writes a table with almost a given name."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._by_schema: dict[str, dict[str, Step]] = defaultdict(dict)  # and then by name, both in lower case
        for step in steps:
            schema, name = _schema_and_name(step)
            self._by_schema[schema][name] = step

    def of_a_like_name(self, step: Step) -> Step | None:
        schema, name = _schema_and_name(step)
        built = self._by_schema.get(schema, {})
        meant = name if name in built else obvious_match(name, built)
        return _if_meant(step, built[meant]) if meant and is_only_a_typo(name, meant) else None

    def of_a_like_schema(self, step: Step) -> Step | None:
        schema, name = _schema_and_name(step)
        alike = (built[name] for other, built in self._by_schema.items() if name in built and _are_alike(schema, other))
        return next(filter(None, (_if_meant(step, each) for each in alike)), None)


def _schema_and_name(step: Step) -> tuple[str, str]:
    schema, _, name = step.use.table.short_name.rpartition(".")
    return schema, name


def _if_meant(step: Step, writer: Step) -> Step | None:
    """Return the writer, unless it is the same task or its table is in another project or database."""
    table = step.use.table
    corrected = replace(table, parts=(*table.parts[:-2], *writer.use.table.parts[-2:]))
    return writer if writer.task is not step.task and corrected.matches(writer.use.table) else None


def _are_alike(schema: str, other: str) -> bool:
    """Whether one is a typo of the other or short for it, as `stg` is for `staging`."""
    short, long = sorted((schema, other), key=len)
    letters = iter(long)
    is_short_for = long.isalpha() and short[:1] == long[0] and all(each in letters for each in short)
    return is_short_for or (bool(obvious_match(schema, [other])) and is_only_a_typo(schema, other))


def _misspelt_reads(steps: Steps, graph: Graph) -> Iterator[NearMiss]:
    """Yield each read of a table that no task writes, if one with almost that name or that schema is written."""
    writes = [step for step in steps.all if step.use.access.is_write and step.use.access is not Access.MOVE]
    written, writers = {step.use.table for step in writes}, _Writers(writes)
    tables_in = Counter(schema for schema, _ in set(map(_schema_and_name, steps.all)))
    for step in steps.all:
        needs_it = step.stage in (Stage.READ, Stage.SHAPE) or step.use.access is Access.MOVE
        if not needs_it or step.use.table in written or step.use.through:
            continue
        writer = writers.of_a_like_name(step)
        # A schema that the DAG uses for another table too is a real one. So is one that feeds the other.
        if not writer and tables_in[_schema_and_name(step)[0]] == 1:
            writer = writers.of_a_like_schema(step)
            writer = None if writer and graph.is_before(step.task.id, writer.task.id) else writer
        if writer and not any(steps.others(step, Stage.READ.earlier)):
            yield step.use, writer.use


def _misspelt_targets(steps: Steps) -> Iterator[NearMiss]:
    """Yield each write of a table that no other task uses, if one with almost that name is created and left empty."""
    empty = _Writers(each for each in steps.all if each.stage is Stage.CREATE and not any(steps.others(each, _ADDING)))
    for step in steps.all:
        creator = empty.of_a_like_name(step) if step.stage in _ADDING and not step.creates else None
        if creator and not any(steps.others(step, Stage)):
            yield step.use, creator.use


def _on_other_connections(steps: Steps, graph: Graph) -> Iterator[NearMiss]:
    """Yield each read of a table that no task writes, with an unordered write of that name on another connection."""
    # A task that uses two connections, such as a transfer, shows that they are two databases.
    apart = {frozenset(use.table.database for use in step.task.tables.uses) for step in steps.all}
    for step in (each for each in steps.all if each.stage is Stage.READ and graph.complete and not graph.has_cycle):
        table = step.use.table
        if table.database in ("", BIGQUERY) or any(steps.others(step, Stage.READ.earlier)):
            continue
        anywhere = replace(step, use=step.use.on_any_connection)
        for writer in steps.others(anywhere, (Stage.REPLACE, Stage.CHANGE, Stage.REWRITE)):
            other, ids = writer.use.table, (step.task.id, writer.task.id)
            is_apart = other.database == BIGQUERY or any({table.database, other.database} <= each for each in apart)
            is_ordered = graph.is_before(*ids) or graph.is_before(*ids[::-1])
            if other.is_surely(anywhere.use.table) and not is_apart and not is_ordered:
                yield step.use, writer.use
                break
