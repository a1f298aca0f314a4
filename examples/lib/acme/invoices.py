"""For invoice_review. Airflow fills in the arguments named `params` and `ti`."""

import csv
from pathlib import Path


def read_open(params):
    """The amount of each open invoice, by its number."""
    with Path(params["folder"], "open.csv").open(newline="", encoding="utf-8") as file:
        return {row["number"]: float(row["amount"]) for row in csv.DictReader(file)}


def choose_route(params, ti):
    amounts = ti.xcom_pull(task_ids="read_invoices").values()
    return "hold" if any(amount > params["limit"] for amount in amounts) else "approve"


def record_decision(decision, params, ti):
    numbers = ", ".join(sorted(ti.xcom_pull(task_ids="read_invoices")))
    Path(params["folder"], "decision.txt").write_text(f"{decision}: {numbers}\n", encoding="utf-8")
