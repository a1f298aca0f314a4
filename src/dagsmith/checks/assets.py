"""Assets that are meant to be one, and that Airflow would take for two."""

from collections.abc import Sequence

from dagsmith.checks import Reports, project_check
from dagsmith.diagnostics import Note, rule
from dagsmith.diagnostics.suggest import certain
from dagsmith.model.summary import Summary

_EXAMPLE = """
    dag: {dag_id: orders, schedule: {assets: ["gs://acme/%s"]}, start_date: 2026-01-01}
    # file: raw.yaml
    dag: {dag_id: raw}
    tasks: [{task_id: publish, operator: EmptyOperator, outlets: ["gs://acme/orders"]}]
    """
ASSET_MISMATCH = rule.warning(
    "asset-mismatch",
    """No DAG here updates this asset, but one updates an asset that is nearly the same. Airflow 3 tells assets apart
    by both name and URI. An asset that resembles none is taken to be updated elsewhere.""",
    bad=_EXAMPLE % "ordres",
    good=_EXAMPLE % "orders",
)


@project_check
def awaited_assets_are_updated(summaries: Sequence[Summary], reports: Reports) -> None:
    updated = {(each.uri.rstrip("/"), each.name): each for summary in summaries for each in summary.outlets}
    by_uri = {uri: each for (uri, _), each in updated.items()}
    by_name = {name: each for (_, name), each in updated.items()}
    for summary in summaries:
        for asset in summary.awaited_assets:
            uri = asset.uri.rstrip("/")
            near = by_uri.get(uri) or by_name.get(asset.name) or by_uri.get(certain(uri, by_uri) or "")
            is_same = (uri, asset.name) in updated or (uri in by_uri and not summary.target.assets_have_names)
            if near and not is_same:
                spelt = near.uri if near.name == near.uri else f"{{name: {near.name}, uri: {near.uri}}}"
                message, notes = (f"no DAG here updates `{asset.name}`", [Note("this one is updated", near.span)])
                reports(summary).add(
                    ASSET_MISMATCH,
                    asset.span,
                    message,
                    f"did you mean `{spelt}`?",
                    notes=notes,
                    suggestion=spelt if spelt == near.uri else None,
                )
