"""A Cloud Storage emulator on 127.0.0.1, for running the real GCS operators."""

import json
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import quote

HOST = "127.0.0.1"
CONNECTION = {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "project": "demo-project"}}


@dataclass(frozen=True)
class FakeGcs:
    port: int

    @property
    def env(self):
        """For `airflow.run`: points the default Google connection here."""
        return {
            "STORAGE_EMULATOR_HOST": f"http://{HOST}:{self.port}",
            "AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT": json.dumps(CONNECTION),
        }

    def put(self, bucket, objects=()):
        """Stores {name: text}, or objects that hold their own names. Creates the bucket if it is new."""
        buckets = json.loads(self._request("GET", "/storage/v1/b")).get("items", [])
        if bucket not in [each["name"] for each in buckets]:
            self._request("POST", "/storage/v1/b", json.dumps({"name": bucket}), "application/json")
        for name in objects:
            text = objects[name] if isinstance(objects, dict) else name
            path = f"/upload/storage/v1/b/{bucket}/o?uploadType=media&name={quote(name, safe='')}"
            self._request("POST", path, text)

    def list(self, bucket):
        """The sorted names of the bucket's objects."""
        items = json.loads(self._request("GET", f"/storage/v1/b/{bucket}/o")).get("items", [])
        return sorted(item["name"] for item in items)

    def read(self, bucket, name):
        return self._request("GET", f"/download/storage/v1/b/{bucket}/o/{quote(name, safe='')}?alt=media")

    def _request(self, method, path, body="", content_type="text/plain"):
        with closing(HTTPConnection(HOST, self.port, timeout=30)) as connection:
            connection.request(method, path, body.encode() or None, {"Content-Type": content_type})
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 300:
            raise OSError(f"{method} {path} gave {response.status}: {text}")
        return text


@contextmanager
def running_gcs(folder):
    from gcp_storage_emulator.server import create_server  # few tests need it

    # Port 0 lets the system choose, so that parallel workers cannot collide.
    with create_server(HOST, 0, data_dir=str(folder)) as server:
        yield FakeGcs(server._api._httpd.server_port)
