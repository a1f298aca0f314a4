import json
import subprocess
import sys


def test_an_orderly_end_is_quiet():
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"id": 2, "method": "shutdown"},
        {"method": "exit"},
    ]
    texts = (json.dumps({"jsonrpc": "2.0", **each}) for each in messages)
    sent = "".join(f"Content-Length: {len(text)}\r\n\r\n{text}" for text in texts).encode()
    done = subprocess.run([sys.executable, "-m", "dagsmith", "lsp"], input=sent, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
