"""Records the keys of BigQuery's job configuration, from the API description that Google's client ships.

Run it with the Airflow 3 environment's Python.
"""

import json
from importlib.resources import files
from pathlib import Path

OUTPUT = Path(__file__).parent.parent / "src" / "dagsmith" / "configs" / "bigquery_keys.json"


def harvest():
    description = files("googleapiclient") / "discovery_cache" / "documents" / "bigquery.v2.json"
    schemas = json.loads(description.read_text(encoding="utf-8"))["schemas"]
    found, pending = {}, ["JobConfiguration"]
    while pending:
        name = pending.pop()
        fields = schemas[name].get("properties", {})
        found[name] = {key: each.get("items", each).get("$ref", "") for key, each in fields.items()}
        pending += {each for each in found[name].values() if each and each not in found}
    lines = (f"  {json.dumps(name)}: {json.dumps(found[name], sort_keys=True)}" for name in sorted(found))
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    OUTPUT.write_text(harvest(), encoding="utf-8")
