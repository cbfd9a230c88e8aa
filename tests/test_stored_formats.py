"""Files written in format 1 must always open and resume. Never regenerate the fixture to make these pass."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rcrc_keras as rc
from rcrc_keras import config as config_module

RUN = Path(__file__).parent / "fixtures" / "run-format-1"


def test_the_agent_acts_as_it_did_when_saved():
    agent = rc.load_agent(RUN / "agent.keras")
    state = agent.initial_state()
    for frame in np.random.RandomState(0).randint(0, 256, (3, 96, 96, 3)):
        action, state = agent.act(frame, state)
    np.testing.assert_allclose(action, [0.655308, 0.919670, 0.213661], atol=1e-4)


def test_the_run_resumes_as_it_did_when_saved(pool, tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    history = rc.train(rc.Run(RUN).config.replace(generations=3), folder, pool, progress=False).history
    assert history[:2].equals(rc.Run(RUN).history)
    assert history.loc[2, ["frames", "mean", "sigma"]].tolist() == pytest.approx(
        [192, 6.88652, 0.465771], 1e-4
    )


def test_a_setting_newer_than_the_files_takes_its_default_not_the_presets(tmp_path, monkeypatch):
    monkeypatch.setattr(config_module, "PARAMS", tmp_path)
    (tmp_path / "paper.yaml").write_text("frame_skip: 7")
    manifest, agent = rc.Run(RUN).manifest, rc.load_agent(RUN).get_config()
    del manifest["settings"]["frame_skip"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert rc.Run(tmp_path).config.frame_skip == 1
    assert (
        rc.Agent.from_config(agent | {"settings": json.dumps(manifest["settings"])}).settings.frame_skip == 1
    )
