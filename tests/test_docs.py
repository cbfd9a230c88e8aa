import re
from pathlib import Path

import numpy as np
import pytest
from rcrc_kit import drive

import rcrc_keras as rc

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_examples(page):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S):
        exec(code, names)
    return names


def test_the_settings_page_describes_every_setting():
    page = (ROOT / "docs/settings.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `(\w+)` \|.*\| (.+) \|$", page, re.M))
    assert rows == {name: field.description for name, field in rc.Config.model_fields.items()}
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
