"""The manual's examples, run as they are written. .ci/check_install.py runs the README's."""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest

import votary
from tests.processes import VOTARY, running_server
from votary.training import demos

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_tutorial(tmp_path):
    def run(commands):
        path = f"{Path(VOTARY).parent}:{os.environ['PATH']}"
        # The model is the same on one core, which spares starting worker processes.
        variables = {"PATH": path, "LOKY_MAX_CPU_COUNT": "1"}
        options = {"cwd": tmp_path, "env": os.environ | variables, "text": True}
        return subprocess.check_output(["bash", "-ec", commands], **options)

    (tmp_path / "app").symlink_to(ROOT / "app")
    files, train, check, serve, *requests, shadow, canary = blocks("docs/tutorial.md", "sh")
    run(files)
    assert "Saved sexing version 1" in run(train)
    assert "Chinstrap†" in run(check)
    assert (tmp_path / "report.html").exists()
    with chdir(tmp_path), running_server("models", *shlex.split(serve)[2:]) as server:
        said, why, watched = (run(one.replace("localhost:8000", server.url)) for one in requests)
        decided = run(shadow.replace("localhost:8000", server.url))
        history = run(canary)
    assert json.loads(said)["predictions"] == ["male"]
    reasons = json.loads(why)["explanations"][0]["contributions"]
    assert max(reasons, key=reasons.get) == "bill_depth_mm"
    for line in blocks("docs/tutorial.md", "text")[-2].splitlines()[:2]:
        assert line in watched
    for part in re.split(r"\.\.\.|\n", blocks("docs/tutorial.md", "text")[-1]):
        assert part in decided
    actions = re.findall(r" (train|rollout|promote|rollback) +\d", history)
    assert actions == ["train", "train", "rollout", "rollout", "promote", "rollback"]


def test_the_demo_trains_what_is_missing_and_serves_the_moons(own_models):
    # The tutorial already trains the default roster on the penguins.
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


def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks("docs/python.md", "python")[0], names)
    assert names["result"].predictions.tolist() == [0, 0, 0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_way_from_a_notebook_to_an_endpoint(command, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    exec(blocks("docs/importing.md", "python")[0], {})
    importing = shlex.split(blocks("docs/importing.md", "sh")[0].splitlines()[0])
    assert command(*importing[1:], "--models", "models").status == 0
    assert votary.load("churn", "models").describe()["compiled"] == {"forest": True}
