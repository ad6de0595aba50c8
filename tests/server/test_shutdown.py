"""The server ends as the protocol asks."""

import json
import subprocess

import pytest

from tests.projects import COMMAND


def message(method, **more):
    body = json.dumps({"jsonrpc": "2.0", "method": method, **more})
    return f"Content-Length: {len(body)}\r\n\r\n{body}"


@pytest.mark.parametrize(("shutdown", "status"), [(message("shutdown", id=2), 0), ("", 1)])
def test_exit_is_quiet_and_its_status_says_whether_shutdown_came_first(shutdown, status):
    start = message("initialize", id=1, params={"capabilities": {}})
    said = (start + shutdown + message("exit")).encode()
    done = subprocess.run([*COMMAND, "server"], input=said, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (status, b"")
    assert done.stdout.count(b'"result"') == 1 + bool(shutdown)
