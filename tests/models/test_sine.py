import gymnasium as gym
import numpy as np
import pytest
from rcrc_kit import drive
from reservoirpy.nodes import Reservoir

import rcrc_keras as rc
from rcrc_keras.models.backend import keras
from rcrc_keras.training.loop import learner_for


def extractor_of(**changes):
    return learner_for(rc.Config.from_yaml("evolve", env="Pendulum-v1", **changes)).player.extractor


def stepped(extractor, numbers, logits):
    states, rows = extractor.initial_states(1), []
    for observation, played in zip(numbers, logits, strict=True):
        features, states = extractor([observation[None]], states)
        states = extractor.after(states, played[None])
        rows.append(features[0])
    return np.array(rows)


def test_the_reservoir_equals_reservoirpy_on_the_readings_and_the_last_action():
    extractor, random = extractor_of(), np.random.default_rng(0)
    numbers, logits = random.normal(size=(40, 3)).astype("f4"), random.normal(size=(40, 1)).astype("f4")
    recurrent, mixing = extractor._weights
    inputs = np.hstack([numbers, np.vstack([[0], logits[:-1].clip(-1, 1)])])
    echoes = Reservoir(W=recurrent[3:-1].T, Win=recurrent[[0, 1, 2, -1]].T, lr=1, bias=0.0).run(inputs)
    plain = np.hstack([numbers, echoes])
    expected = np.hstack([plain, np.sin(plain @ mixing[:-1] + mixing[-1]), np.ones((40, 1))])
    np.testing.assert_allclose(stepped(extractor, numbers, logits), expected, atol=1e-4)
    np.testing.assert_allclose(np.abs(np.linalg.eigvals(recurrent[3:-1])), 0.8, rtol=1e-4)


@pytest.mark.parametrize("reservoir", [0, 5])
def test_fitting_standardises_and_gives_the_features_that_playing_would(reservoir):
    random = np.random.default_rng(0)
    numbers = (random.normal(size=(60, 3)) * [1000, 0.01, 0] + [5000, 0, 7]).astype("f4")
    logits = random.normal(size=(60, 1)).astype("f4")
    fitted, features = extractor_of(reservoir=reservoir).refitted(numbers, logits, np.arange(60) % 30 == 29)
    np.testing.assert_allclose(features[:, : 3 + reservoir].mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(features[:, :3].std(axis=0), [1, 1, 0], atol=1e-4)
    episodes = [stepped(fitted, numbers[part], logits[part]) for part in (slice(30), slice(30, 60))]
    np.testing.assert_allclose(features, np.vstack(episodes), atol=1e-4)


@pytest.mark.parametrize("env", ["Pendulum-v1", "CartPole-v1"])
def test_act_evaluate_and_keras_agree_on_a_saved_agent(env, tmp_path):
    run = rc.train(rc.Config.from_yaml("evolve", env=env, generations=2), tmp_path, 1, progress=False)
    observations, actions, score = drive(run.agent, gym.make(env), 3)
    assert rc.evaluate(run, 4, workers=1, progress=False).scores[3] == score
    loaded = keras.saving.load_model(tmp_path / "agent.keras")
    states = loaded.initial_state().reservoir
    for observation, action in list(zip(observations, actions, strict=True))[:10]:
        found, states = loaded(loaded.interface.encode([observation], 0), states)
        np.testing.assert_allclose(found[0], action, atol=1e-3)


def test_pictures_are_refused():
    with pytest.raises(rc.InputError, match="takes no pictures"):
        learner_for(rc.Config(model="sine"))
