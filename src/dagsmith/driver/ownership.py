"""Which files of an output folder a compilation can speak for."""

import re
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from dagsmith.driver.compile import Compilation
from dagsmith.driver.spec import CompiledSpec
from dagsmith.driver.workspace import Workspace
from dagsmith.emit.manifest import Record
from dagsmith.emit.plan import is_gone
from dagsmith.source.files import real


class Ownership(Struct, dict=True):
    compilation: Compilation

    @cached_property
    def _specs(self) -> dict[Path, CompiledSpec]:
        return {real(spec.path.parent) / spec.path.name: spec for spec in self.compilation.specs}

    @cached_property
    def _broken(self) -> list[CompiledSpec]:
        return [spec for spec in self.compilation.specs if not spec.sound]

    def speaks_for(self, path: Path, record: Record | None) -> bool:
        """Whether the spec was compiled without error or was deleted, and the file is nobody else's."""
        if spec := self._specs.get(path):
            known = spec.sound and (record is None or _is_for(record, spec.workspace, of_its_environment=True))
        else:
            known = self.compilation.complete and is_gone(path) and self._was_a_target(path, record)
        return known and not (record and any(_may_make(each, record.dag_id) for each in self._broken))

    def _was_a_target(self, path: Path, record: Record | None) -> bool:
        is_ours = record is None or any(_is_for(record, each) for each in self.compilation.workspaces)
        return is_ours and self.compilation.targets.would_find(path)


def _is_for(record: Record, workspace: Workspace, *, of_its_environment: bool = False) -> bool:
    """Projects may share a folder, and so may environments, which can make different DAGs of one spec."""
    is_other_environment = record.env != workspace.environment.name and record.env in (
        "",
        *workspace.project.environments,
    )
    return record.project in ("", workspace.project.name) and not (of_its_environment and is_other_environment)


def _may_make(spec: CompiledSpec, dag_id: str) -> bool:
    mentioned = re.search(rf"""dag_id\W+{re.escape(dag_id)}(?![\w.-])""", spec.text)
    return mentioned is not None or any(summary.id == dag_id for summary in spec.summaries)
