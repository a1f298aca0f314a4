"""The real yaml-language-server, over standard input and output, set up as VS Code sets it up.

Run as a script in a project's folder, it times completion in a spec of 25 tasks.
"""

import fcntl
import json
import queue
import subprocess
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path

HERE = Path(__file__).parent
MODULES = HERE / "node_modules"
CURSOR = "§"
_PATIENCE = 60
_OFFLINE = {"schemaStore": {"enable": False}, "kubernetesCRDStore": {"enable": False}}


def install():
    pins, stamp = HERE / "package.json", MODULES / "installed.json"
    with pins.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != pins.read_text():
            flags = ("--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
            subprocess.run(["npm", "install", *flags], cwd=HERE, check=True)
            stamp.write_text(pins.read_text())


@contextmanager
def running(root):
    command = ["node", MODULES / "yaml-language-server/bin/yaml-language-server", "--stdio"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield YamlServer(process, root)
        finally:
            process.kill()


class YamlServer:
    def __init__(self, process, root):
        self.process, self.root, self.ids, self.inbox = process, root, count(1), queue.Queue()
        schemas = json.loads((root / ".vscode/settings.json").read_text())["yaml.schemas"]
        self.settings = {"schemas": schemas, "validate": True, "completion": True, "hover": True, **_OFFLINE}
        threading.Thread(target=self._listen, daemon=True).start()
        self._ask(
            "initialize",
            rootUri=root.as_uri(),
            workspaceFolders=[{"uri": root.as_uri(), "name": root.name}],
            capabilities={"workspace": {"configuration": True}},
        )
        self._send(method="initialized", params={})
        self._until(lambda message: message.get("method") == "workspace/configuration")

    def problems(self, files):
        """Of {path: text}: each file's messages, with the text that they point at."""
        waiting = {self._open(name, text): name for name, text in files.items()}
        found = {}
        while waiting:
            published = self._until(lambda each: each.get("method") == "textDocument/publishDiagnostics")
            if name := waiting.pop(published["params"]["uri"], None):
                found[name] = [_pointed(files[name], each) for each in published["params"]["diagnostics"]]
        return found

    def completions(self, name, text):
        """Each label, with the text that it inserts."""
        items = self._at_cursor("completion", name, text)["items"]
        return {item["label"]: item["insertText"] for item in items}

    def hover(self, name, text):
        return self._at_cursor("hover", name, text)["contents"]["value"].replace("\\", "")

    def _at_cursor(self, method, name, text):
        lines = text.partition(CURSOR)[0].split("\n")
        uri = self._open(name, text.replace(CURSOR, ""))
        position = {"line": len(lines) - 1, "character": len(lines[-1])}
        return self._ask(f"textDocument/{method}", textDocument={"uri": uri}, position=position)

    def _open(self, name, text):
        """A `#` in the name becomes a new number, so that no earlier diagnostics pass for those of this text."""
        uri = (self.root / name).as_uri().replace("%23", str(next(self.ids)))
        document = {"uri": uri, "languageId": "yaml", "version": next(self.ids), "text": text}
        self._send(method="textDocument/didOpen", params={"textDocument": document})
        return uri

    def _ask(self, method, **params):
        number = next(self.ids)
        self._send(id=number, method=method, params=params)
        return self._until(lambda message: message.get("id") == number and "method" not in message)["result"]

    def _until(self, is_awaited):
        while True:
            message = self.inbox.get(timeout=_PATIENCE)
            if "id" in message and "method" in message:
                sections = [item["section"] for item in message["params"].get("items", ())]
                answer = [self.settings if section == "yaml" else {} for section in sections]
                self._send(id=message["id"], result=answer or None)
            if is_awaited(message):
                return message

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def _listen(self):
        output = self.process.stdout
        while header := output.readline():
            output.readline()
            self.inbox.put(json.loads(output.read(int(header.partition(b":")[2]))))


def _pointed(text, diagnostic):
    start, end = diagnostic["range"]["start"], diagnostic["range"]["end"]
    return text.split("\n")[start["line"]][start["character"] : end["character"]], diagnostic["message"]


if __name__ == "__main__":
    import statistics
    import timeit

    install()
    operators = ("BashOperator", "KubernetesPodOperator", "S3KeySensor", "HttpOperator", "GCSToGCSOperator")
    tasks = "".join(f"  - task_id: t{n}\n    operator: {operators[n % 5]}\n    retries: 1\n" for n in range(25))
    with running(Path.cwd()) as server:
        for what, end in (("field", "    §\n"), ("operator", "  - task_id: new\n    operator: §\n")):
            spec = f"dag:\n  dag_id: timed\ntasks:\n{tasks}{end}"
            times = timeit.repeat(lambda spec=spec: server.completions("specs/a.yaml", spec), number=1, repeat=21)
            print(f"{what}: first {times[0] * 1000:.0f} ms, then {statistics.median(times[1:]) * 1000:.0f} ms")
