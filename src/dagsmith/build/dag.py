"""A spec's sections to its `Dag`."""

from dataclasses import replace
from zoneinfo import ZoneInfo

from dagsmith.build.defaults import Defaults
from dagsmith.build.graph import build_graph
from dagsmith.build.ids import TakenIds, check_id
from dagsmith.build.names import Names
from dagsmith.build.sections import doc_from_file, read_base_path, read_gcp, read_metadata, with_tag
from dagsmith.build.task import Identity, Surroundings
from dagsmith.build.template_files import Places, TemplateFiles
from dagsmith.build.templates import TemplatePass
from dagsmith.build.timetable import timetable
from dagsmith.build.tree import TreeBuilder
from dagsmith.diagnostics import Note, Report
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.model.dag import Dag, Group
from dagsmith.model.schedule import Schedule
from dagsmith.model.values import Entries, Items, Literal, Text, Value, is_true, items_of, text_of
from dagsmith.registry.classes import Registry
from dagsmith.schemas.form import Given, class_form
from dagsmith.schemas.readers.base import UTC, Reading
from dagsmith.schemas.readers.containers import DATA_MAP
from dagsmith.schemas.readers.times import TIME_ZONE
from dagsmith.schemas.sections import DagSection
from dagsmith.source.files import Files
from dagsmith.source.nodes import Broken, Mapping, Scalar
from dagsmith.source.shapes import CONFLICTING_FIELDS, as_mapping

_DEFAULT_ARGS: Given = {"retries": Scalar("3", NOWHERE), "retry_delay": Scalar("60", NOWHERE)}
_ALSO_SECTIONS = ("default_args", "user_defined_macros")


def build_dag(spec: Mapping, places: Places, registry: Registry, files: Files, report: Report) -> Dag:
    spec = _with_sections_lifted(spec, report)
    reading, arguments = _read_dag_section(spec, Reading(report, registry))
    dag_id = arguments.pop("dag_id")
    named = isinstance(dag_id, Text) and check_id("DAG", dag_id.text, dag_id.span, report)
    name = text_of(dag_id) or "" if named else ""
    gcp = read_gcp(spec, reading)
    search_path = [
        entry for entry in items_of(arguments.pop("template_searchpath", None)) if isinstance(entry, Text)
    ]
    template_files = TemplateFiles(files, report, places, name, read_base_path(spec, reading), search_path)
    templates = TemplatePass(template_files, reading.native)
    defaults = Defaults.read(
        as_mapping(spec.get("default_args"), "`default_args`", report), _DEFAULT_ARGS, reading
    )

    tree = TreeBuilder(report, TakenIds(report))
    root = tree.scope(
        spec, Identity("", "", dag_id.span), "", Surroundings(reading, templates, gcp, (defaults,))
    )

    schedule = arguments["schedule"]
    schedule = schedule if isinstance(schedule, Schedule) else Schedule(span=schedule.span)
    schedule = replace(schedule, data_interval=reading.target.data_intervals)
    arguments["schedule"] = timetable(schedule, reading)
    if "doc_md" in arguments:
        arguments["doc_md"] = doc_from_file(arguments["doc_md"], template_files)
    if project := text_of(gcp.get("project_id")):
        arguments["tags"] = with_tag(
            arguments.get("tags"), f"project_id:{project}", gcp["project_id"], reading
        )
    arguments["default_args"] = _never_deferring(defaults.finish(reading), root)
    if folders := template_files.emitted_search_path():
        arguments["template_searchpath"] = Items(tuple(folders))
    if macros := spec.get("user_defined_macros"):
        arguments["user_defined_macros"] = DATA_MAP.read(macros, reading)
    if templates.filters:
        own = arguments.get("user_defined_filters")
        arguments["user_defined_filters"] = Entries(
            {**(own.entries if isinstance(own, Entries) else {}), **templates.filters}
        )
    return Dag(
        id=name,
        span=dag_id.span,
        spec=places.spec,
        target=reading.target,
        metadata=read_metadata(spec, reading),
        timezone=reading.timezone,
        schedule=schedule,
        arguments=arguments,
        root=root,
        graph=build_graph(Names(root, report, tree.complete), tree.lines),
        files=template_files.copies,
    )


def _with_sections_lifted(spec: Mapping, report: Report) -> Mapping:
    """Airflow's DAG takes these as arguments, so they may also stand inside `dag`."""
    section = spec.get("dag")
    if not isinstance(section, Mapping):
        return spec
    entries = spec.entries | {"dag": spec.entries["dag"]._replace(value=section.without(*_ALSO_SECTIONS))}
    for name in filter(section.get, _ALSO_SECTIONS):
        if spec.get(name):
            notes = [Note("also set here", spec.entries[name].key.span)]
            span = section.entries[name].key.span
            report.add(
                CONFLICTING_FIELDS,
                span,
                f"`{name}` is set twice",
                "move these keys to the section",
                notes=notes,
            )
        entries[name] = section.entries[name]
    return Mapping(entries, spec.span)


def _read_dag_section(spec: Mapping, reading: Reading) -> tuple[Reading, dict[str, Value]]:
    node, entry = spec.get("dag"), spec.entries.get("dag")
    section = as_mapping(node, "`dag`", reading.report)
    form = class_form("`dag`", DagSection, reading.registry.catalog.core("DAG"), reading.target)
    given: Given = {name: each.value for name, each in form.gather(section.entries, reading.report).items()}
    if node and not isinstance(node, Mapping):
        given["dag_id"] = Broken(node.span)
    if zone := section.get("timezone"):  # first, since dates are read in it
        given["timezone"] = name = TIME_ZONE.read(zone, reading)
        reading = replace(reading, timezone=ZoneInfo(name.text) if isinstance(name, Text) else UTC)
    given |= {name: default for name, default in form.defaults.items() if name not in given}
    model, others = form.fill(given, entry.key.span if entry else spec.span.file.start, reading)
    values = model.written("timezone") | others
    leading = [
        name for name in ("dag_id", "description", "schedule", "start_date", "end_date") if name in values
    ]
    arguments = {name: values[name] for name in (*leading, *given) if name in values}
    return replace(reading, native=is_true(values.get("render_template_as_native_obj"))), arguments


def _never_deferring(default_args: Entries, root: Group) -> Entries:
    """Otherwise a site's `default_deferrable` would decide."""
    undecided = any(
        task.signature and "deferrable" in task.signature.arguments and "deferrable" not in task.arguments
        for task in root.tasks()
    )
    return (
        replace(default_args, entries={**default_args.entries, "deferrable": Literal(False)})
        if undecided
        else default_args
    )
