"""A pod's arguments: the maps that the old form turned into objects, and those that its provider has dropped."""

import re

from msgspec.structs import replace

from dagsmith.importers.dag_factory.reading import Reading
from dagsmith.importers.draft import Call, Field, Fields, Value
from dagsmith.importers.findings import CHANGED, CHECK, IGNORED, MISREAD

_MODELS = "kubernetes.client.models."
_LISTS = {
    "ports": f"{_MODELS}V1ContainerPort",
    "volume_mounts": f"{_MODELS}V1VolumeMount",
    "volumes": f"{_MODELS}V1Volume",
    "env_vars": f"{_MODELS}V1EnvVar",
    "env_from": f"{_MODELS}V1EnvFromSource",
    "secrets": "airflow.providers.cncf.kubernetes.secret.Secret",
    "image_pull_secrets": f"{_MODELS}V1LocalObjectReference",
    "tolerations": f"{_MODELS}V1Toleration",
    "init_containers": f"{_MODELS}V1Container",
    "pod_runtime_info_envs": f"{_MODELS}V1EnvVar",
    "host_aliases": f"{_MODELS}V1HostAlias",
}
_SINGLES = {
    "affinity": "V1Affinity",
    "security_context": "V1PodSecurityContext",
    "full_pod_spec": "V1Pod",
    "dns_config": "V1PodDNSConfig",
    "container_resources": "V1ResourceRequirements",
    "container_security_context": "V1SecurityContext",
}
_AMOUNT = re.compile(r"(request|limit)_(memory|cpu|gpu|ephemeral_storage)")
_RESOURCE_NAMES = {"gpu": "nvidia.com/gpu", "ephemeral_storage": "ephemeral-storage"}


def current(arguments: Fields, inherited: Fields, reading: Reading) -> Fields:
    fields = _with_its_fate(arguments, inherited, reading)
    if not reading.is_old:
        return fields
    fields = {name: replace(each, value=_cast(name, each, reading)) for name, each in fields.items()}
    return _with_resources(fields, reading)


def _with_its_fate(arguments: Fields, inherited: Fields, reading: Reading) -> Fields:
    """Since version 10 the provider takes `is_delete_operator_pod`, and deletes the pod whatever it says."""
    given = inherited | arguments
    old = given.get("is_delete_operator_pod")
    if old is None or old.value is not False or "on_finish_action" in given:
        return arguments
    rest = {name: each for name, each in arguments.items() if each is not old}
    if reading.airflow != 2:
        message = "the Kubernetes provider ignored `is_delete_operator_pod: false`"
        reading.report.add(IGNORED, old.span, message, "to keep the pod, write `on_finish_action: keep_pod`")
        return rest
    message = "`is_delete_operator_pod: false` kept the pod only before version 10 of the Kubernetes provider"
    reading.report.add(CHECK, old.span, message, "the spec keeps it; remove `on_finish_action` to delete it")
    return rest | {"on_finish_action": Field("keep_pod", old.span)}


def _with_resources(arguments: Fields, reading: Reading) -> Fields:
    """`resources` was once the container's. Now it is what any task has, which no pod sees."""
    old = arguments.get("resources")
    amounts = _amounts(old.value) if old and isinstance(old.value, dict) else None
    if not old or not amounts or "container_resources" in arguments:
        return arguments
    reading.report.add(CHANGED, old.span, "`resources` is now `container_resources`", "the provider renamed it")
    new = replace(old, value=Call(_MODELS + _SINGLES["container_resources"], (), amounts))
    return {name: each for name, each in arguments.items() if each is not old} | {"container_resources": new}


def _amounts(resources: dict[Value, Value]) -> dict[str, Value] | None:
    """None if they are not a container's."""
    if resources.keys() <= {"requests", "limits"}:
        return resources
    amounts: dict[str, Value] = {}
    for key, amount in resources.items():
        if not (found := _AMOUNT.fullmatch(str(key))):
            return None
        amounts.setdefault(f"{found[1]}s", {})[_RESOURCE_NAMES.get(found[2], found[2])] = amount
    return amounts


def _cast(name: str, given: Field, reading: Reading) -> Value:
    value = given.value
    if name in _LISTS and isinstance(value, list):
        return [_object(_LISTS[name], each) if isinstance(each, dict) else each for each in value]
    if name in _SINGLES and isinstance(value, dict):
        message = f"dag-factory passed this whole map as the first argument of {_SINGLES[name]}"
        advice = "the spec passes each key by name, so the pod may get settings that it never had"
        reading.report.add(MISREAD, given.span, message, advice)
        return _object(_MODELS + _SINGLES[name], value)
    return value


def _object(path: str, fields: dict[Value, Value]) -> Call:
    if isinstance(configs := fields.get("configs"), dict):
        fields = {key: each for key, each in fields.items() if key != "configs"} | configs
    if path.endswith(".V1EnvVar") and "field_path" in fields:  # Airflow 1's PodRuntimeInfoEnv
        source = {"value_from": {"fieldRef": {"fieldPath": fields["field_path"]}}}
        fields = {key: each for key, each in fields.items() if key != "field_path"} | source
    return Call(path, (), {re.sub("(?<=[a-z])(?=[A-Z])", "_", str(key)).lower(): each for key, each in fields.items()})
