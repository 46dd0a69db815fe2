"""Install Votary into an empty environment, and run the README's commands there.

The tests run beside the development tools and the extras, so they cannot see a missing dependency
or a file that the wheel lacks. This script needs only the standard library, and curl.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PATIENCE_SECONDS = 600  # This limit only stops a check that hangs.
README_ADDRESS = "localhost:8000"
IMPORT_GUIDE = "docs/guides/your-own-model.md"
DRAW_TREE = "votary impurity examples/churn.csv --target churn --tree --prune cv --svg tree.svg"


def install_wheel(environment: Path) -> None:
    """Build the wheel, and install it with no extras, at the locked versions."""
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip = [environment / "bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", environment, ROOT], check=True)
    [wheel] = environment.glob("*.whl")
    constraint = ["--constraint", ROOT / "requirements.lock"]
    subprocess.run([*pip, "install", "--no-compile", *constraint, wheel], check=True)


def install_lowest(environment: Path) -> None:
    """Install Votary and its extras, with the lowest version that it allows of each dependency."""
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, environment], check=True)
    install = ["uv", "pip", "install", "--python", environment, "--resolution", "lowest-direct"]
    requirements = ["--requirements", ROOT / "pyproject.toml", "--all-extras"]
    subprocess.run([*install, *requirements, ROOT], check=True)


class Terminal:
    """A new user's shell: an active environment, in a folder that holds only the examples."""

    def __init__(self, environment: Path, folder: Path) -> None:
        shutil.copytree(ROOT / "examples", folder / "examples")
        self.folder = folder
        self._port = free_port()
        self._variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTHON", "VOTARY_", "NUMBA_"))
        }
        self._variables["PATH"] = f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}"
        self._variables["VOTARY_PORT"] = str(self._port)
        self._variables["no_proxy"] = "127.0.0.1"

    def run(self, command: str) -> str:
        """Run a command that must succeed, and return its standard output."""
        result = self._attempt(command)
        require(result.returncode == 0, f"{command}\nfailed:\n{result.stdout}{result.stderr}")
        return result.stdout

    @contextmanager
    def serving(self, command: str) -> Iterator[None]:
        """Run a server for the length of the block, which starts once the server is ready."""
        server = subprocess.Popen(
            ["sh", "-c", f"exec {command}"], cwd=self.folder, env=self._variables
        )

        def is_ready() -> bool:
            require(server.poll() is None, f"{command} has ended.")
            return self._attempt(f"curl --fail {README_ADDRESS}/health/ready").returncode == 0

        try:
            wait_until(is_ready, "the server to be ready")
            yield
        finally:
            server.terminate()
            server.wait(PATIENCE_SECONDS)

    def _attempt(self, command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["sh", "-c", command.replace(README_ADDRESS, f"127.0.0.1:{self._port}")],
            cwd=self.folder,
            env=self._variables,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )


def check_readme(terminal: Terminal) -> None:
    """Run the README's commands in their order, and check what each gives."""
    # A command that is added to the README fails here, until it is given a check below.
    _environment, _install, train, serve, curl = commands_of("README.md")

    def predict() -> Any:
        answer = json.loads(terminal.run(curl))
        require(answer.get("predictions") == ["yes"], f"{curl}\nanswered {answer}")
        return answer

    terminal.run(train)
    with terminal.serving(serve):
        require(predict()["version"] == 1, "The trained model is not the one that is served.")
        for page in ("/", "/docs"):
            terminal.run(f"curl --fail {README_ADDRESS}{page}")

        # This guide fits a Pipeline on a pandas frame, which needs no extra.
        notebook = code_blocks(IMPORT_GUIDE, "python")[0]
        (terminal.folder / "notebook.py").write_text(notebook)
        terminal.run("python notebook.py")
        terminal.run(commands_of(IMPORT_GUIDE)[0])
        wait_until(lambda: predict()["version"] == 2, "the imported model to be served")

    tree = terminal.run(DRAW_TREE)
    require(tree.startswith("months <="), f"{DRAW_TREE}\nprinted {tree}")
    picture = (terminal.folder / "tree.svg").read_text()
    require(picture.startswith("<svg"), "tree.svg is not a picture.")


def commands_of(page: str) -> list[str]:
    """Return a page's shell commands, each on one line."""
    script = "".join(code_blocks(page, "sh"))
    return script.replace("\\\n", "").splitlines()


def code_blocks(page: str, language: str) -> list[str]:
    """Return the text of a page's code blocks in one language."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def free_port() -> int:
    """Return a port on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], bool], event: str) -> None:
    """Poll until a condition holds."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        require(time.monotonic() < deadline, f"Gave up waiting for {event}.")
        time.sleep(0.5)


def require(holds: bool, failure: str) -> None:
    """End the check with a message, unless a condition holds."""
    if not holds:
        sys.exit(failure)


def main() -> None:
    """Install in the way that the command line asks, then check the README."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lowest", action="store_true", help=install_lowest.__doc__)
    install = install_lowest if parser.parse_args().lowest else install_wheel
    os.environ.pop("PYTHONPATH", None)  # pip would count the packages there as installed.
    with tempfile.TemporaryDirectory(prefix="votary-install-") as scratch:
        environment = Path(scratch, "environment")
        install(environment)
        check_readme(Terminal(environment, Path(scratch, "work")))
    print("The README's commands work in a new install.")


if __name__ == "__main__":
    main()
