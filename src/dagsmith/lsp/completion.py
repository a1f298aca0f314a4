"""Completion. A mark is typed at the cursor, and the text is read as what it is meant to be, valid or not."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from lsprotocol import types
from lsprotocol.types import CompletionItemKind

from dagsmith.diagnostics import SourceFile, Span
from dagsmith.driver.rules import all_rules
from dagsmith.lsp import offers
from dagsmith.lsp.classes import callees, operators
from dagsmith.lsp.fields import Field
from dagsmith.lsp.jinja_names import in_tag, open_tag
from dagsmith.lsp.kinds import Kind
from dagsmith.lsp.mentions import FOLLOWED_FIELDS, SENSED_FIELDS
from dagsmith.lsp.offers import Offer, offers_of
from dagsmith.lsp.page import Page
from dagsmith.lsp.places import CARET, ITEM, Place, map_under, place_at
from dagsmith.lsp.references import definitions
from dagsmith.lsp.session import Session
from dagsmith.lsp.sketch import sketch
from dagsmith.lsp.structure import SCHEDULE_PATHS, field_of, fields_at, in_schedule, within_sections
from dagsmith.lsp.vocabulary import plain_fields
from dagsmith.model.schedule import KEYWORDS, PRESETS
from dagsmith.schemas.readers.specials import SPECIAL_KEYS
from dagsmith.source.files import is_yaml
from dagsmith.source.limits import LONGEST_HALF_TYPED

_OPEN_REFERENCE = re.compile(r"(?<!\$)\$\{([\w.-]*)\Z")
_WORD = re.compile(r"[\w.$@/-]{0,200}\Z")


def complete(session: Session, path: Path, offset: int) -> list[types.CompletionItem]:
    file = session.documents.open[path].file
    if len(file.text) >= LONGEST_HALF_TYPED:
        return []
    marked = SourceFile(path, file.text[:offset] + CARET + file.text[offset:])
    typed, found = (
        _in_yaml(session.page(marked, sketch(marked)), offset) if is_yaml(path) else _in_included(session, file, offset)
    )
    span = session.documents.range(Span(file, offset - len(typed), offset))
    distinct: dict[str, Offer] = {}
    for offer in (each for each in found if CARET not in each.label):
        distinct.setdefault(offer.label, offer)
    return [
        types.CompletionItem(
            label=offer.label,
            kind=offer.kind,
            detail=offer.detail or None,
            documentation=offer.doc or None,
            sort_text=f"{number:05}",
            filter_text=offer.label,
            text_edit=types.TextEdit(span, _inserted(offer, file.text[: offset - len(typed)])),
        )
        for number, offer in enumerate(distinct.values())
    ]


def _inserted(offer: Offer, before: str) -> str:
    """YAML lets no plain text start with `@`."""
    needs_quotes = offer.label.startswith("@") and not before.endswith(("'", '"'))
    return f'"{offer.label}"' if needs_quotes else offer.label + offer.suffix


def _in_included(session: Session, file: SourceFile, offset: int) -> tuple[str, Iterable[Offer]]:
    code = open_tag(file.text[:offset])
    for spec in session.analysis(file.path).specs if code is not None else ():
        if any(source.path == file.path for dag in spec.dags for source in dag.sources.values()):
            return in_tag(code or "", session.page(SourceFile(spec.path, spec.text)), None)
    return "", ()


def _in_yaml(page: Page, offset: int) -> tuple[str, Iterable[Offer]]:
    place = place_at(page.root, offset + 1)
    if place is None or CARET not in place.scalar.text or page.kind is Kind.FOREIGN:
        return "", ()
    before, after = page.file.text[place.scalar.span.start : offset], page.file.text[offset + 1 :]
    if reference := _OPEN_REFERENCE.search(before[-200:]):
        return reference[1], _references(page, place, "" if re.match(r"[\w.-]*\}", after) else "}")
    if (code := open_tag(before)) is not None:
        return in_tag(code, page, place)
    if before.endswith(":"):  # YAML needs a space before the value
        return "", ()
    word = _WORD.search(before[-200:])
    typed = word[0] if word else ""
    if place.is_key or (typed == before and _may_open_a_map(page, place)):
        suffix = "" if re.match(r"""[\w.$-]*["']?[ \t]*:""", after) else ": "
        if keys := list(_keys(page, place, typed, suffix)):
            return typed, keys
    return typed, () if place.is_key else _values(page, place, typed)


def _may_open_a_map(page: Page, place: Place) -> bool:
    """A word that is first on its line, or after a dash, may be a map's first key."""
    span = place.scalar.span
    return not page.file.line(span.line)[: span.column - 1].strip(" \t-")


def _references(page: Page, place: Place, suffix: str) -> Iterator[Offer]:
    for name, each in definitions(page, place).items():
        yield Offer(name, CompletionItemKind.Variable, f"{each.span.file.path.name}:{each.span.line}", suffix=suffix)


def _keys(page: Page, place: Place, typed: str, suffix: str) -> Iterator[Offer]:
    if within_sections(page, place.path) == ("operators",):
        yield from (each._replace(suffix=suffix) for each in operators(page.workspace.registry, typed))
    fields = fields_at(page, place, len(place.path))
    is_flow = place.is_key and place.holders[-1].span.text.startswith("{")
    if not fields and place.path and (typed.startswith("$") or (is_flow and place.task)):
        fields = plain_fields(SPECIAL_KEYS)
    present = map_under(place.holders[-1]).entries.keys() if place.is_key else set()
    for field in sorted(fields, key=lambda field: (not field.required, field.common)):
        if {field.name, *field.aliases}.isdisjoint(present):
            facts, doc = (page.masked(each) if place.field == "with" else each for each in (field.facts, field.doc))
            yield Offer(field.name, CompletionItemKind.Property, facts, doc, suffix)


def _values(page: Page, place: Place, typed: str) -> Iterable[Offer]:
    of_task = place.task is not None and place.owner_depth == place.task_depth
    match place.field:
        case "dependencies" if place.owner_depth == place.task_depth:
            return offers.tasks_inside(page, place)
        case "depends_on" | "setups" | "$output" if place.task:
            return offers.tasks_outward(page, place, groups=place.field == "depends_on")
        case "operator" if of_task:
            return operators(page.workspace.registry, typed)
        case "$call":
            return callees(page.workspace.registry.catalog, in_schedule=in_schedule(page, place.path))
        case "use" if of_task:
            own = (name for name, paths in page.workspace.library.paths.items() if page.path not in paths)
            return offers_of(own, CompletionItemKind.Module)
        case "external_dag_id" | "trigger_dag_id":
            return offers.other_dags(page)
        case field if field in SENSED_FIELDS:
            return offers.tasks_of_other_dag(page, place)
        case field if field in FOLLOWED_FIELDS:
            return offers.task_ids(page)
    return offers_of(_closed_set(page, place, field_of(page, place)), CompletionItemKind.EnumMember)


def _closed_set(page: Page, place: Place, field: Field | None) -> Iterable[str]:
    if within_sections(page, place.path) in SCHEDULE_PATHS:
        return (*PRESETS, *KEYWORDS)
    if page.kind is Kind.PROJECT and place.path[:1] == ("checks",) and place.path[2:] in ((), (ITEM,)):
        return sorted(name for name, rule in all_rules().items() if rule.severity != "error")
    return field.choices if field else ()
