"""Generated requests, valid and not, against a real server and its whole OpenAPI document."""

import subprocess

import pytest

from tests.processes import running_server, tool

pytestmark = pytest.mark.slow

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
)


def test_no_answer_is_a_5xx_or_breaks_the_schema(models, tmp_path):
    with running_server(models, "--model=moons") as server:
        command = [*tool("schemathesis"), "run", f"{server.url}/openapi.json"]
        command += [f"--checks={','.join(CHECKS)}", "--seed=0", "--max-examples=12"]
        command += ["--phases=examples,coverage,fuzzing", "--suppress-health-check=all"]
        command += ["--generation-database=none", "--request-timeout=120"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert "Traceback" not in server.log
