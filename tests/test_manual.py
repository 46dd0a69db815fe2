"""The manual's examples, run as they are written. .ci/check_install.py runs the README's."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from typer.main import get_group

import votary
from docs import make_reference
from tests.processes import VOTARY, running_server
from votary.cli import app
from votary.service.settings import Settings
from votary.training import demos

ROOT = Path(__file__).parents[1]
GUIDES = ROOT / "docs" / "guides"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# A command ends at the first line end that is neither escaped nor between single quotes.
COMMAND = re.compile(r"(?:'[^']*'|\\\n|[^\n])+")


class Reader:
    """Follows guides in a clone. Only a server and other programs get a process of their own."""

    def __init__(self, command, monkeypatch, capsys, servers):
        self.command = command
        self.monkeypatch = monkeypatch
        self.capsys = capsys
        self.servers = servers
        self.server = None
        self.names = {}

    def follow(self, guide):
        """Run a guide's blocks in order. A `text` block shows parts of the last one's output."""
        output = ""
        for language, code in BLOCK.findall((GUIDES / guide).read_text()):
            if language == "sh":
                output = "".join(self.run(line) for line in COMMAND.findall(code))
            elif language == "python":
                if not code.startswith("# Continued"):  # A reader may run each block by itself.
                    self.names = {}
                exec(code, self.names)
                output = self.capsys.readouterr().out
            elif language == "text":
                assert re.search(pattern_of(code), "".join(output.split())), f"{code}\n{output}"

    def run(self, line):
        program, *arguments = shlex.split(line.replace("\\\n", ""), comments=True)
        if program == "export":
            name = arguments[0].partition("=")[0]
            self.monkeypatch.setenv(name, self.in_shell(f'{line}; printf %s "${name}"'))
            return ""
        if program != "votary":
            return self.in_shell(line)
        if arguments[0] == "serve":
            self.servers.close()
            # A later --models overrides this one.
            self.server = self.servers.enter_context(running_server("models", *arguments[1:]))
            return ""
        result = self.command(*arguments)
        statuses = re.findall(r"\d", line.partition("# Exits")[2]) or ["0"]
        assert str(result.status) in statuses, f"{line}\n{result.out}{result.err}"
        return result.out + result.err

    def in_shell(self, line):
        if self.server:
            line = line.replace("localhost:8000", self.server.url)
        return subprocess.check_output(["bash", "-ec", line], text=True)


def pattern_of(shown):
    """Match a guide's output without its spaces. `...` is any text, and a decimal is any number."""
    masked = re.sub(r"-?\d+\.\d+", "@", shown).replace(" ", "")
    parts = [re.escape(part) for part in re.split(r"\.\.\.|\n", masked) if part]
    return ".*".join(parts).replace("@", r"[\d.e-]+")


@pytest.fixture
def reader(command, tmp_path, monkeypatch, capsys):
    (tmp_path / "app").symlink_to(ROOT / "app")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.delenv("VOTARY_MODELS")
    monkeypatch.setenv("PATH", str(Path(VOTARY).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # A model is the same on one core, which spares starting worker processes.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with ExitStack() as servers:
        yield Reader(command, monkeypatch, capsys, servers)


@pytest.mark.slow
def test_a_first_model_and_its_monitoring(reader):
    reader.follow("first-model.md")
    assert Path("report.html").exists()
    bird = Path("bird.json").read_text()
    why = reader.server.http.post("/explain?class=male", content=bird).json()
    reasons = why["explanations"][0]["contributions"]
    assert max(reasons, key=reasons.get) == "bill_depth_mm"
    reader.follow("monitoring-and-rollouts.md")
    assert Path("live.parquet").exists()


@pytest.mark.slow
@pytest.mark.parametrize("guide", ["decisions-and-pricing.md", "your-own-model.md", "deploying.md"])
def test_a_guide(reader, guide):
    reader.follow(guide)


@pytest.mark.slow
def test_the_demo_trains_what_is_missing_and_serves_the_moons(own_models):
    # The first guide already trains the default roster on the penguins.
    penguins = votary.train(**demos.ARGUMENTS["penguins"](), members="linear", jobs=1)
    penguins.save("penguins", own_models)
    with running_server(own_models, command="demo") as server:
        versions = {m["name"]: m["version"] for m in server.http.get("/models").json()["models"]}
        answer = server.http.post("/predict", json={"instances": [[0, 1]]}).json()
        peak = server.http.post("/predict?model=sine", json={"instances": [[1.57]]}).json()
        record = server.http.get(f"/models/moons/predictions/{answer['ids'][0]}").json()
    assert record["row"] == {"x1": 0, "x2": 1}
    assert versions == dict.fromkeys(["churn", "houses", "moons", "penguins", "sine"], 1)
    assert (answer["model"], answer["predictions"]) == ("moons", [0])
    assert peak["predictions"] == pytest.approx([1], abs=0.3)


@pytest.mark.slow
def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(BLOCK.search((ROOT / "docs" / "python.md").read_text())[2], names)
    assert names["result"].predictions.tolist() == [0, 0, 0]


def test_the_generated_pages_are_current():
    for page, text in make_reference.pages().items():
        assert page.read_text() == text, "Run `make docs`."


def test_the_help_gives_the_servers_real_defaults():
    for option in make_reference.settings_of(get_group(app).commands["serve"]):
        default = Settings.model_fields[option.name].default
        if default:
            assert option.help.endswith(f"{default}.")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    paths = [str(page.relative_to(ROOT)) for page in PAGES if page.name != "README.md"]
    assert [path for path in paths if f"]({path})" not in readme] == []


def test_the_code_names_only_pages_that_exist():
    files = [file for file in (ROOT / "app").rglob("*") if file.suffix in (".py", ".js", ".html")]
    named = {path for file in files for path in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert [path for path in named if not (ROOT / path).exists()] == []
