"""A miniature Airflow on disk, for harvesting small sources quickly."""

from pathlib import Path
from textwrap import dedent

from dagsmith.harvest.document import harvest_environment
from dagsmith.harvest.environment import environment_at
from dagsmith.registry.catalog import Catalog

CORE = """
import abc, attrs

class BaseOperator:
    template_fields = ()
    def __init__(self, *, task_id: str, retries: int = 0, params=None, **kwargs):
        if kwargs:
            raise TypeError
    def execute(self, context): ...

class BaseSensorOperator(BaseOperator):
    def __init__(self, *, timeout: float = 60, **kwargs):
        super().__init__(**kwargs)
    def poke(self, context): ...

class BaseNotifier:
    @abc.abstractmethod
    def notify(self, context): ...

@attrs.define
class DAG:
    dag_id: str
    schedule: object = None

class TaskGroup: ...
class Param: ...
"""
PRELUDE = "from airflow.sdk import *\n"


class Miniature:
    def __init__(self, folder: Path) -> None:
        self.site = folder / "site"
        self.team = folder / "team"
        self.install("apache-airflow", "3.1.0", {"airflow/sdk/__init__.py": CORE})
        self.team.mkdir()

    def install(self, name, version, files):
        metadata = f"{name.replace('-', '_')}-{version}.dist-info"
        write(self.site, files)
        write(self.site / metadata, {"METADATA": f"Name: {name}\nVersion: {version}\n"})
        write(self.site / metadata, {"RECORD": "".join(f"{file},,\n" for file in files)})

    def document(self, modules=()):
        return harvest_environment(environment_at([self.site]), modules, [self.team], search=True)

    def catalog(self, files=None):
        write(self.team, files or {})
        return Catalog.from_document(self.document())

    def signature(self, source, name="Op"):
        return self.catalog({"ours.py": PRELUDE + dedent(source)}).find(f"ours.{name}")


def write(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(source))
