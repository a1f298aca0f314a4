"""The classes that completion offers: after `operator:`, and after `$call:`."""

from collections.abc import Iterator

from lsprotocol.types import CompletionItemKind

from dagsmith.lsp.offers import Offer, offers_of
from dagsmith.registry.catalog import Catalog
from dagsmith.registry.classes import Registry

_PROVIDERS = "airflow.providers."


def operators(registry: Registry, typed: str) -> Iterator[Offer]:
    """By path once a dot is typed, and where two providers share a name."""
    for each in registry.listing():
        if each.type in ("operator", "sensor") or each.name == "TaskGroup":
            paths = [path for path in registry.catalog.paths(each.name) if path.startswith(_PROVIDERS)]
            is_shared = each.name not in registry.registered and len(paths) > 1
            for name in (each.path,) if is_shared or "." in typed else (each.name, *each.aliases):
                yield Offer(name, CompletionItemKind.Class, each.module)


def callees(catalog: Catalog, *, in_schedule: bool) -> list[Offer]:
    """Each by its shortest path. Airflow's own are the timetables."""
    shortest = {path.rpartition(".")[2]: path for path in sorted(catalog.models, key=len, reverse=True)}
    fitting = (
        path
        for path in shortest.values()
        if in_schedule == (path.startswith("airflow.") and not path.startswith(_PROVIDERS))
    )
    return offers_of(sorted(fitting), CompletionItemKind.Class)
