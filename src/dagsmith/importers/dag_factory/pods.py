"""The plain maps that the old form turned into Kubernetes objects."""

import re
from dataclasses import replace

from dagsmith.importers.dag_factory.reading import Reading
from dagsmith.importers.draft import Call, Field, Fields, Value
from dagsmith.importers.findings import MISREAD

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


def cast(arguments: Fields, reading: Reading) -> Fields:
    return {name: replace(each, value=_cast(name, each, reading)) for name, each in arguments.items()}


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
    return Call(
        path, (), {re.sub("(?<=[a-z])(?=[A-Z])", "_", str(key)).lower(): each for key, each in fields.items()}
    )
