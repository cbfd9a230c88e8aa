"""An extractor whose arrays come from fitting rather than from the seed."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from rcrc_kit import CARTPOLE, assert_same_run, tiny, trained

import rcrc_keras as rc
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.extractor import Extractor
from rcrc_keras.settings.groups import ExtractorSettings
from rcrc_keras.settings.parts import EXTRACTORS
from rcrc_keras.training.cma.learner import Evolution

CONFIG = tiny(**CARTPOLE, model="dense", sigma=1)
FITTED = {"scale": np.float32([1, 2, 30, 4]), "centre": np.float32([[0.5, 0, 0, 0]])}


@pytest.fixture
def fittings(monkeypatch):
    class Scaling(Extractor):  # local, so that it travels to the workers as code
        size, state_size, is_rowwise = 5, 0, True

        @property
        def array_shapes(self):
            return {"scale": (4,), "centre": (1, 4)}

        def __call__(self, inputs, states, last=None):
            scaled = (inputs[0] - self.arrays["centre"]) * self.arrays["scale"]
            return np.column_stack([scaled, np.ones(len(scaled), np.float32)]), states

        in_keras = __call__

    def fit(learner, workers, progress):
        if not learner.player.extractor.arrays:
            fittings.append(learner)
            learner.player = replace(
                learner.player, extractor=replace(learner.player.extractor, arrays=FITTED)
            )
            yield

    fittings, part = [], SimpleNamespace(load=lambda: Scaling, settings_class=lambda: ExtractorSettings)
    monkeypatch.setitem(EXTRACTORS, "dense", part)
    monkeypatch.setattr(Evolution, "prepare", fit)
    return fittings


def test_fitted_arrays_reach_the_workers_and_the_checkpoint(fittings, pool, tmp_path):
    trained(CONFIG.replace(generations=1), tmp_path / "legs", pool)
    resumed = trained(CONFIG, tmp_path / "legs", pool)
    assert len(fittings) == 1
    assert_same_run(resumed, trained(CONFIG, tmp_path / "straight"))


def test_fitted_arrays_reach_the_agents_file_and_keras_reads_them(fittings, tmp_path):
    trained(CONFIG, tmp_path).agent.save(tmp_path / "copy.keras")
    ours, theirs = rc.load_agent(tmp_path / "copy.keras"), keras.saving.load_model(tmp_path / "copy.keras")
    keras.saving.save_model(theirs, tmp_path / "by keras.keras")
    for agent in (ours, theirs, rc.load_agent(tmp_path / "by keras.keras")):
        np.testing.assert_equal(agent.extractor.arrays, FITTED)
        np.testing.assert_array_equal(agent.readout, rc.load_agent(tmp_path).readout)
