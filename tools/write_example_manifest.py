"""Rewrite examples/dbt/shop/manifest.json, which lets the example compile on a machine that has no dbt.

    python tools/write_example_manifest.py

It keeps what DagSmith reads of the manifest that `dbt parse` writes, without times, dbt's own macros or empty values.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

ROOT = Path(__file__).resolve().parents[1]
MANIFEST = ROOT / "examples/dbt/shop/manifest.json"
_UNWANTED = ("created_at", "invocation_id", "macros")


def shortened(manifest):
    return json.dumps(_pruned(msgspec.to_builtins(manifest)), indent=1, sort_keys=True) + "\n"


def _pruned(data):
    if not isinstance(data, dict):
        return data
    inner = {key: _pruned(value) for key, value in data.items() if key not in _UNWANTED}
    return {key: value for key, value in inner.items() if value not in (None, "", [], {})}


def main():
    sys.path.insert(0, str(ROOT / "tests"))
    from support.dbt import Dbt

    with TemporaryDirectory() as folder, Dbt() as dbt:
        MANIFEST.write_text(shortened(dbt.parse(shutil.copytree(MANIFEST.parent, Path(folder, "shop")))))


if __name__ == "__main__":
    main()
