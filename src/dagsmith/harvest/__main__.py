"""Rebuild the shipped catalog for the Airflow major version that an interpreter has."""

import argparse
import sys
from pathlib import Path

from dagsmith.harvest import HarvestError, harvest
from dagsmith.harvest.layout import write_shipped
from dagsmith.registry.catalog import SHIPPED_FOLDER


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dagsmith.harvest", description=__doc__)
    parser.add_argument("--python", type=Path, required=True, help="an interpreter that has Airflow")
    try:
        document = harvest(parser.parse_args().python)
    except HarvestError as error:
        sys.exit(f"error: {error}")
    if document["unreadable"]:
        sys.exit(f"error: cannot parse {', '.join(document['unreadable'])}")
    version = document["airflow_version"]
    folder = SHIPPED_FOLDER / f"airflow{version.partition('.')[0]}"
    write_shipped(document, folder)
    print(f"Wrote {len(document['classes'])} classes of Airflow {version} to {folder}")


if __name__ == "__main__":
    main()
