import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rcrc_kit import drive, run_python, tiny

import rcrc_keras as rc
from rcrc_keras import reproduce
from rcrc_keras.settings.parts import EXTRACTORS, LEARNERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def run_examples(page):
    names = {}
    for code in examples(page):
        exec(code, names)
    return names


def test_the_readmes_example_at_a_tiny_size(scratch, monkeypatch, capsys):
    read = rc.Config.from_yaml
    small = tiny(env="CartPole-v1").model_dump(exclude_defaults=True)
    monkeypatch.setattr(rc.Config, "from_yaml", lambda source, **changes: read(source, **small | changes))
    run = run_examples("../README.md")["run"]
    assert "seeds 0 to 99; recipe evolve" in capsys.readouterr().out
    np.testing.assert_array_equal(rc.load_agent("driver.keras").readout, run.agent.readout)


def test_the_guide(scratch):
    names = run_examples("guide.md")
    agent = names["agent"]
    assert names["result"].mean > 450
    assert names["tuned"].manifest["started_from"]["env"] == "CartPole-v1"
    expected, _ = agent.act(names["observations"], agent.initial_state(8))
    np.testing.assert_array_equal(names["exported"], expected)


def test_the_sweep_example(scratch):
    assert run_examples("sweeps.md")["done"].summary.seeds.tolist() == [2, 2]


def test_the_maze_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("helm.md")
    assert names["action"] in (0, 3)  # right or down
    assert names["classifier"].predict(names["image"][None]) == names["action"]


def test_the_simulator_examples():
    names = run_examples("simulator.md")
    assert (names["observations"].shape, names["frames"].shape) == ((128, 96, 96, 3), (2, 64, 64, 3))


def test_the_reproduce_example_gives_its_seed_to_some_notebooks(tmp_path, monkeypatch):
    jobs = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        reproduce, "_run", lambda _, parameters: jobs.append(parameters)
    )  # test_notebooks_run.py runs them
    monkeypatch.setattr(reproduce, "write_report", Path)
    exec(examples("notebooks.md")[0], {})
    assert {job.get("seed") for job in jobs} == {2, None}


def test_a_learner_is_one_folder_and_one_line(tmp_path):
    for name in ("rcrc_keras", "params"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (folder := tmp_path / "rcrc_keras/training/climbing").mkdir()
    for name, code in zip(("settings.py", "learner.py"), examples("architecture.md"), strict=True):
        (folder / name).write_text(code)
    line = re.search(r'`("climbing": .*?)`', (ROOT / "docs/architecture.md").read_text("utf-8"))[1]
    parts = tmp_path / "rcrc_keras/settings/parts.py"
    parts.write_text(parts.read_text().replace("LEARNERS = {", "LEARNERS = {" + line))
    changes = ["env=CartPole-v1", "model=dense", "search=climbing", "stride=1", "generations=80"]
    result = run_python(
        "-m", "rcrc_keras", "train", "paper", "--out=run", *(f"--set={c}" for c in changes), cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    assert pd.read_csv(tmp_path / "run/history.csv").validation.max() > 100


def test_the_settings_page_describes_every_setting():
    page = (ROOT / "docs/settings.md").read_text("utf-8")
    rows = set(re.findall(r"^\| `(\w+)` \|.*\| (.+) \|$", page, re.M))
    groups = [rc.Config, *(part.settings_class() for part in [*LEARNERS.values(), *EXTRACTORS.values()])]
    assert rows == {(key, field.description) for group in groups for key, field in group.model_fields.items()}
    assert run_examples("settings.md")["longer"].generations == 300


def test_the_recordings_example_balances_as_long_as_its_rule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("recipes.md")
    agent = rc.load_agent("balancer.keras")
    copy = np.mean([drive(agent, names["env"], seed)[2] for seed in range(100, 105)])
    rule = np.mean([len(actions) for _, actions in names["episodes"]])
    assert copy > 0.9 * rule


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
