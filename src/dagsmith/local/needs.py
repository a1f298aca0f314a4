"""What a DAG imports, and the package that provides each."""

from collections.abc import Iterator

from msgspec import Struct

from dagsmith.diagnostics import Span
from dagsmith.driver.compile import Compilation
from dagsmith.harvest.environment import AIRFLOW
from dagsmith.harvest.sources import is_standard_library
from dagsmith.model.dag import Dag
from dagsmith.model.values import Import, parts
from dagsmith.registry.catalog import Catalog

PROVIDER = f"{AIRFLOW}-providers-"
_PROVIDER_FAMILIES = ("apache", "atlassian", "cncf", "common", "dbt", "ibm", "microsoft")
_WITH_AIRFLOW = ("attrs", "croniter", "dateutil", "jinja2", "pendulum", "sqlalchemy")
# Libraries whose objects operators take, each with the provider that installs it.
_WITH_PROVIDER = {
    "azure": "microsoft-azure",
    "boto3": "amazon",
    "botocore": "amazon",
    "confluent_kafka": "apache-kafka",
    "docker": "docker",
    "google": "google",
    "googleapiclient": "google",
    "kubernetes": "cncf-kubernetes",
    "paramiko": "ssh",
    "slack_sdk": "slack",
    "snowflake": "snowflake",
    "vertexai": "google",
}


class Need(Struct, frozen=True):
    module: str
    attribute: str
    package: str  # empty for the standard library and for the team's own modules
    dag_id: str
    span: Span

    @property
    def is_own(self) -> bool:
        return not self.package and not is_standard_library(self.module)


def needs_of(compilation: Compilation) -> list[Need]:
    return [
        need for spec in compilation.specs for dag in spec.dags for need in _needs(dag, spec.workspace.registry.catalog)
    ]


def _needs(dag: Dag, catalog: Catalog) -> Iterator[Need]:
    for task in dag.tasks.values():
        # `task.docker` is imported from Airflow, but exists only with its provider.
        if task.maker == "decorator" and task.callee and task.signature:
            callee = task.callee
            yield Need(callee.module, callee.attribute, task.signature.package, dag.id, callee.span)
    for part in (part for value in dag.values() for part in parts(value)):
        if isinstance(part, Import):
            known = catalog.find(f"{part.module}.{part.attribute.partition('.')[0]}")
            package = (known.package if known else "") or package_of(part.module, catalog)
            yield Need(part.module, part.attribute, package, dag.id, part.span if part.span.is_written else dag.span)


def package_of(module: str, catalog: Catalog) -> str:
    """Empty if it is not known."""
    match module.split("."):
        case ["airflow", "providers", family, name, *_] if family in _PROVIDER_FAMILIES:
            return f"{PROVIDER}{family}-{name}".replace("_", "-")
        case ["airflow", "providers", name, *_]:
            return f"{PROVIDER}{name}".replace("_", "-")
        case [top, *_] if top == "airflow" or top in _WITH_AIRFLOW:
            return AIRFLOW
        case [top, *_] if top in _WITH_PROVIDER:
            return PROVIDER + _WITH_PROVIDER[top]
    top = module.partition(".")[0]
    owners = {entry.package for entry in catalog.entries() if entry.module.partition(".")[0] == top}
    return owners.pop() if len(owners) == 1 else ""
