"""Give the groups of one dbt project in a DAG the order of tests that one `dbt build` has.

Each group selects tests as dbt does, so two may take the same one. Which of them can run it depends on the finished
graph, with its inferred edges. So the DAG is built again, with such a test left out of the other groups.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from msgspec.structs import replace

from dagsmith.dbt.plan import waits
from dagsmith.diagnostics import Report
from dagsmith.lower.dbt import INVALID_DBT
from dagsmith.model.dag import Dag, Graph

LeftOut = Mapping[str, Collection[str]]  # the unique ids of tests, by the group's id


def share_tests(dag: Dag, build: Callable[[LeftOut, Report], Dag], report: Report) -> Dag:
    left_out: dict[str, set[str]] = defaultdict(set)
    for project in _Project.all_in(dag):
        for test in project.tests:
            for task in set(project.tasks[test]) - set(project.keepers(test, dag.graph)):
                left_out[project.group_of[task]].add(test)
    if left_out:
        dag = build(left_out, again := Report(guesses=report.guesses))
        report.extend(each for each in again.diagnostics if each.is_error)
    for project in _Project.all_in(dag):
        for test in project.tests:
            dag = replace(dag, graph=project.joined(test, dag.graph, report))
    return dag


class _Project:
    """The groups that build one project for one target. A task is given by its id."""

    def __init__(self, dag: Dag, groups: list[str]) -> None:
        parts = {id: task.dbt for id, task in dag.tasks.items() if task.dbt and task.dbt.group in groups}
        self.dag, self.manifest = dag, next(iter(parts.values())).manifest
        self.group_of = {id: part.group for id, part in parts.items()}
        self.nodes = {id: part.nodes for id, part in parts.items()}
        self.tasks: dict[str, list[str]] = defaultdict(list)  # by the node that they run
        for id, part in parts.items():
            for node in filter(self.manifest.graph.__contains__, part.nodes):
                self.tasks[node].append(id)
        self.before = waits(self.manifest, self.tasks.keys())
        self.tests = {each: list[str]() for each in self.before if self.manifest.graph[each].resource_type == "test"}
        for node, earlier in self.before.items():  # each test has the nodes that it blocks
            for test in filter(self.tests.__contains__, earlier if node not in self.tests else ()):
                self.tests[test].append(node)

    @classmethod
    def all_in(cls, dag: Dag) -> "list[_Project]":
        alike = defaultdict(list)
        for id, group in dag.groups.items():
            if part := group.dbt:
                settings = (getattr(part.facts.get(f"dbt.{key}"), "text", "") for key in ("target", "profile"))
                alike[part.manifest.metadata.project_name, *settings].append(id)
        return [cls(dag, groups) for groups in alike.values() if groups[1:]]

    def _elsewhere(self, node: str, task: str) -> list[str]:
        """Return the tasks that run a node, or none if this task's own group does."""
        return [] if self.group_of[task] in map(self.group_of.get, self.tasks[node]) else self.tasks[node]

    def _awaited(self, test: str, task: str, graph: Graph) -> dict[str, str]:
        """Return each parent that another group builds, but not before this task, with a task that could."""
        parents = {each: self._elsewhere(each, task) for each in sorted(self.before[test]) if each not in self.tests}
        return {
            parent: min(builders, key=lambda each: graph.is_before(task, each))
            for parent, builders in parents.items()
            if builders and not any(graph.is_before(each, task) for each in builders)
        }

    def keepers(self, test: str, graph: Graph) -> list[str]:
        """Return the test's tasks that come after all its parents, or else the one that can best wait for them."""

        def obstacles(task: str) -> list[bool]:
            builders = self._awaited(test, task, graph).values()
            feeds = (self.before.get(node, set()) & self.nodes[task] for each in builders for node in self.nodes[each])
            return [any(graph.is_before(task, each) for each in builders), any(feeds)]

        ready = [task for task in self.tasks[test] if not self._awaited(test, task, graph)]
        return ready or [min(reversed(self.tasks[test]), key=obstacles)]

    def joined(self, test: str, graph: Graph, report: Report) -> Graph:
        """Return the graph with the test after its parents in other groups, and before what it blocks there."""
        node = self.manifest.graph[test]
        for task in self.tasks[test]:
            span = self.dag.tasks[task].span
            for parent, builder in self._awaited(test, task, graph).items():
                if not graph.is_before(task, builder):
                    graph = graph.with_edges({(builder, task): span})
                elif parent in node.parents:
                    message = (
                        f"`{task}` runs the dbt test `{node.name}` before `{builder}` builds a table that it reads"
                    )
                    advice = f"let `{self.group_of[builder]}` select that test too, or add it to this group's `exclude`"
                    report.add(INVALID_DBT, span, message, advice)
            for later in (each for blocked in self.tests[test] for each in self.tasks[blocked]):
                is_settled = graph.is_before(task, later) or graph.is_before(later, task)
                if not is_settled and self._elsewhere(test, later):
                    graph = graph.with_edges({(task, later): span})
        return graph
