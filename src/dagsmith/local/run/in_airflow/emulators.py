"""Starts the emulators, and points the Google provider at them."""

from __future__ import annotations

import json
import os
import re
import subprocess
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .jobs import bare_sql, buckets_written, tables_written
from .messages import Problem

if TYPE_CHECKING:
    from collections.abc import Mapping


class Emulators:
    def __init__(self, request: Mapping[str, Any]) -> None:
        folder, emulators = Path(request["folder"]), request["emulators"]
        self._project, self._log = request["seeds"]["project"], folder / "emulators.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [emulators["python"], folder / "in_emulator", folder / "request.json"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                env={"HOME": emulators["home"], "TMPDIR": str(folder / "tmp"), "PYTHONUTF8": "1"},
            )

    def ask(self, question: str, **arguments: object) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(json.dumps([question, arguments]).encode() + b"\n")
            self._process.stdin.flush()
            answer = json.loads(self._process.stdout.readline())
        except (OSError, ValueError) as error:
            last_words = self._log.read_text(errors="replace").splitlines()[-5:]
            raise Problem("\n".join(["the emulators stopped:", *last_words])) from error
        if "problem" in answer:
            raise Problem(answer["problem"])
        return answer

    def connect(self) -> None:
        os.environ.update(self.ask("start"))
        self._define("google_cloud_default")

    def serve(self, operator: Any) -> None:
        """Readies one operator, and the places that it writes to."""
        self._define(getattr(operator, "gcp_conn_id", None) or operator.google_cloud_conn_id)
        operator.deferrable, operator.impersonation_chain = False, None
        _redirect_discovery_client()
        project = getattr(operator, "project_id", None) or self._project
        makes_its_own = re.search(r"\bCREATE\s+SCHEMA\b", bare_sql(operator), re.I)
        datasets = [[project, *name.split(".")][-3:-1] for name in tables_written(operator)]
        self.ask("create", buckets=buckets_written(operator), datasets=[] if makes_its_own else datasets)

    def _define(self, connection: str) -> None:
        anonymous = {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "project": self._project}}
        os.environ[f"AIRFLOW_CONN_{connection.upper()}"] = json.dumps(anonymous)


def _redirect_discovery_client() -> None:
    """The check operators fetch rows through a client that ignores BIGQUERY_EMULATOR_HOST."""
    hooks: Any = import_module("airflow.providers.google.cloud.hooks.bigquery")
    hooks.build = partial(_build_at, f"{os.environ['BIGQUERY_EMULATOR_HOST']}/bigquery/v2/")


def _build_at(endpoint: str, *arguments: Any, **options: Any) -> Any:
    build = import_module("googleapiclient.discovery").build
    return build(*arguments, **{**options, "client_options": {"api_endpoint": endpoint}})
