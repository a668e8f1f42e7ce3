"""Schemathesis holds the server to its own OpenAPI description."""

import subprocess
import sys

from tests.support.server import ServerProcess, alerting

# A batch is taken in part by design, and a message that fits the schema may still be unusable.
NOT_PROMISED = "negative_data_rejection,positive_data_acceptance"


def test_no_request_breaks_the_server_or_gets_an_undescribed_answer(tmp_path):
    with ServerProcess(tmp_path) as server:
        alert = alerting(server.client(), "s1")
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\n"path.stay" = "s1"\n"path.alert_id" = "{alert["id"]}"\n'
        )
        done = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {server.token()}"),
                *("--checks=all", f"--exclude-checks={NOT_PROMISED}", "--max-redirects=0"),
                *("--phases=coverage,fuzzing", "--max-examples=10", "--generation-deterministic"),
                *("--suppress-health-check=all", "--request-timeout=60", "--no-color"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in server.output()
