"""Puts together the signature of one class."""

from msgspec.structs import replace

from dagsmith.harvest.arguments import Accepted, ArgumentMerger
from dagsmith.harvest.environment import Environment, HarvestError
from dagsmith.harvest.narrowing import with_text_items
from dagsmith.harvest.resolver import Resolver
from dagsmith.harvest.status import is_abstract, missing_entry_point, successor_of
from dagsmith.harvest.symbols import Class
from dagsmith.harvest.templating import declared_names, templated_arguments
from dagsmith.registry.catalog import CORE_NAMES
from dagsmith.registry.signatures import ClassKind, Signature

# Where each major version wants its own classes imported from.
_PUBLIC_MODULES = {
    3: dict.fromkeys((*CORE_NAMES, "BaseNotifier"), "airflow.sdk"),
    2: {
        "DAG": "airflow",
        "TaskGroup": "airflow.utils.task_group",
        "Param": "airflow.models.param",
        "BaseOperator": "airflow.models.baseoperator",
        "BaseSensorOperator": "airflow.sensors.base",
        "BaseNotifier": "airflow.notifications.basenotifier",
    },
}
_KINDS: dict[str, ClassKind] = {
    "BaseSensorOperator": "sensor",  # before BaseOperator, since a sensor is both
    "BaseOperator": "operator",
    "BaseNotifier": "notifier",
    "DAG": "util",
    "TaskGroup": "util",
    "Param": "model",
}


class Describer:
    def __init__(self, resolver: Resolver, environment: Environment) -> None:
        self._resolver = resolver
        self._environment = environment
        modules = _PUBLIC_MODULES.get(resolver.version[0])
        if modules is None:
            raise HarvestError(f"Airflow {environment.airflow_version} is not supported: use 2 or 3")
        self.bases = {name: self._base(f"{module}.{name}") for name, module in modules.items()}
        self._public_modules = {self.bases[name]: module for name, module in modules.items()}
        self._framework = {each for base in self.bases.values() for each in resolver.lineage(base)}
        self._merger = ArgumentMerger(resolver, (self.bases["BaseOperator"], self.bases["BaseSensorOperator"]))

    def kind_of(self, cls: Class) -> ClassKind | None:
        """None for a class that a spec has no use for."""
        lineage = self._resolver.lineage(cls)
        return next((kind for name, kind in _KINDS.items() if self.bases[name] in lineage), None)

    def path_of(self, cls: Class) -> str:
        return f"{self._module_of(cls)}.{cls.name}"

    def describe(self, cls: Class, kind: ClassKind) -> Signature:
        accepted = self._merger.accepted_by(cls)
        fields = declared_names(self._resolver, cls, "template_fields")
        templated = self._templated(cls, accepted, fields)
        package = self._environment.owner(cls.module.file)
        ancestors = self._resolver.lineage(cls)[1:]
        return Signature(
            name=cls.name,
            module=self._module_of(cls),
            kind=kind,
            package=package,
            version=self._environment.versions.get(package, ""),
            arguments={
                name: with_text_items(replace(each, templated=True) if name in templated else each, (cls, *ancestors))
                for name, each in accepted.arguments.items()
            },
            template_fields=fields or (),
            template_ext=declared_names(self._resolver, cls, "template_ext") or (),
            ancestors=tuple(self.path_of(each) for each in ancestors if not self._is_internal(each)),
            deprecated=successor_of(self._resolver, cls),
            open=accepted.open and not (kind == "notifier" and accepted.discards_unknown_keys),
            abstract=is_abstract(self._resolver, cls, kind, self._framework),
            lacks=missing_entry_point(self._resolver, cls, kind, self._framework),
        )

    def _templated(self, cls: Class, accepted: Accepted, fields: tuple[str, ...] | None) -> set[str]:
        lineage = self._resolver.lineage(cls)
        if fields is None or self._resolver.has_unread_base(cls):
            own = {name for name, each in accepted.arguments.items() if not each.core}
            return own.union(fields or ())
        return templated_arguments(accepted, fields, [each for each in lineage if each not in self._framework])

    def _is_internal(self, cls: Class) -> bool:
        return cls in self._framework and cls not in self._public_modules

    def _module_of(self, cls: Class) -> str:
        return self._public_modules.get(cls, cls.module.name)

    def _base(self, path: str) -> Class:
        found = self._resolver.find(path)
        if not isinstance(found, Class):
            raise HarvestError(f"cannot read the source of {path}")
        return found
