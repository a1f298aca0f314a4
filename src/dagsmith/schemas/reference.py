"""A class's fields as data, for `list` and for the manual."""

from inspect import cleandoc

from msgspec import Struct

from dagsmith.registry.classes import KnownClass, Registry
from dagsmith.registry.signatures import Signature
from dagsmith.schemas.builtins import task_form
from dagsmith.schemas.form import Form, class_form
from dagsmith.schemas.model import Model, Setting
from dagsmith.schemas.readers.by_signature import Shaped, describe_shapes
from dagsmith.schemas.task import DEFAULT_ARGS, Sensor, Task


class FieldInfo(Struct, frozen=True):
    name: str
    type: str
    required: bool
    default: str | None
    templated: bool
    aliases: tuple[str, ...]
    doc: str
    common: bool  # every task, or every sensor, has it


class ClassInfo(Struct, frozen=True):
    package: str
    version: str
    doc: str
    arguments: list[FieldInfo]  # the required ones first


def describe_class(known: KnownClass, registry: Registry) -> ClassInfo:
    signature = known.signature
    form: Form[Model]
    if signature and known.kind not in ("operator", "sensor"):
        form = class_form(known.name, Model, signature, registry.target)
    else:
        form = task_form(known, registry)
    doc = "" if form.model in (Model, Task, Sensor) else cleandoc(form.model.__doc__ or "")
    package, version = (signature.package, signature.version) if signature else ("", "")
    return ClassInfo(package, version, doc, describe_fields(form, signature or registry.base_of(known)))


def describe_fields(form: Form[Model], signature: Signature | None) -> list[FieldInfo]:
    fields = [_field(name, setting, form, signature) for name, setting in form.settings.items()]
    return sorted(fields, key=lambda field: (not field.required, not field.doc))


def _field(name: str, setting: Setting, form: Form[Model], signature: Signature | None) -> FieldInfo:
    argument = signature.arguments.get(name) if signature else None
    declared = argument and isinstance(setting.reader, Shaped)
    default = setting.default or (argument.default or "null" if argument else "null").strip('"') or '""'
    default = DEFAULT_ARGS.get(name, default) if issubclass(form.model, Task) else default
    inherited = bool(
        argument and signature and (argument.core or signature.name in ("BaseOperator", "BaseSensorOperator"))
    )
    return FieldInfo(
        name=name,
        type=describe_shapes(argument.shapes) if argument and declared else setting.reader.expected,
        required=setting.required,
        default=None if default == "null" else default,
        templated=argument.templated if argument else setting.templated,
        aliases=tuple(alias for alias, meant in form.aliases.items() if meant == name),
        doc=setting.doc,
        common=inherited and not setting.required and setting.default is None,
    )
