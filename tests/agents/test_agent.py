import io
import json
import os
from zipfile import ZipFile

import gymnasium as gym
import h5py
import numpy as np
import pytest
from PIL import Image
from rcrc_kit import CARTPOLE, drive, random_agent, register_toy, run_python, tiny
from scipy import stats
from typer.testing import CliRunner

import rcrc_keras as rc
from rcrc_keras import cli
from rcrc_keras.agents import stored as agent_file
from rcrc_keras.models.backend import keras

FRAMES = np.random.default_rng(0).integers(0, 256, (4, 96, 96, 3), np.uint8)
REPLAY = """
import json, numpy as np, rcrc_keras as rc
rc.Agent  # registers the class with Keras
import keras
for agent in keras.saving.load_model("car.keras", safe_mode=True), rc.load_agent("car.keras"):
    state = agent.initial_state()
    for frame in np.load("frames.npy"):
        action, state = agent.act(frame, state)
        print(json.dumps(action.tolist()))
rc.record("pole.keras", "pole.gif")
"""


@pytest.fixture(scope="module")
def car():
    return random_agent(tiny(model="rcrc", filters=(8, 4), kernels=(15, 3), strides=(2, 2)), scale=0.3)


@pytest.fixture(scope="module")
def pole():
    return random_agent(tiny(**CARTPOLE, frame_skip=2, input_scale=1))


@pytest.fixture
def saved(pole, tmp_path):
    pole.save(tmp_path / "mon équipe" / "pole 1.keras")
    return tmp_path / "mon équipe" / "pole 1.keras"


def actions_of(agent, frames):
    state, actions = agent.initial_state(), []
    for frame in frames:
        action, state = agent.act(frame, state)
        actions.append(action.tolist())
    return actions


def rewrite(path, name, change):
    """Change one member of the archive, or drop it where `change` returns None."""
    with ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with ZipFile(path, "w") as archive:
        for member, data in members.items():
            if data is not None:
                archive.writestr(member, data)


def change_config(path, **changes):
    def change(data):
        description = json.loads(data)
        return json.dumps(description | {"config": description["config"] | changes})

    rewrite(path, "config.json", change)


def empty_weights(_):
    file = io.BytesIO()
    h5py.File(file, "w").close()
    return file.getvalue()


def test_a_fresh_process_with_no_display_repeats_the_actions_and_records(car, pole, tmp_path):
    car.save(tmp_path / "car.keras")
    pole.save(tmp_path / "pole.keras")
    np.save(tmp_path / "frames.npy", FRAMES)
    headless = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and "SDL" not in key}
    result = run_python("-c", REPLAY, cwd=tmp_path, env=headless)
    assert result.returncode == 0, result.stderr
    found = [json.loads(line) for line in result.stdout.splitlines()]
    np.testing.assert_allclose(found, 2 * actions_of(car, FRAMES), atol=1e-6)
    with Image.open(tmp_path / "pole.gif") as gif:
        assert gif.n_frames > 1


def test_call_equals_act(car):
    states, actions = np.zeros((1, car.settings.reservoir), np.float32), []
    for frame in FRAMES:
        action, states = car(car.interface.encode([frame], car.settings.image_size), states)
        actions.append(action[0])
    np.testing.assert_allclose(actions, actions_of(car, FRAMES), atol=1e-5)


def test_frames_may_be_floats_or_lists(car):
    assert (
        actions_of(car, FRAMES.astype(float)) == actions_of(car, FRAMES.tolist()) == actions_of(car, FRAMES)
    )


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAMES[0, :64, :64], r"shape \(96, 96, 3\), got \(64, 64, 3\)"),
        (FRAMES[0] / 255, "range 0 to 255, got 0 to 1"),
        (FRAMES[0] - 128.0, "range 0 to 255, got -128"),
        (FRAMES[0] * np.nan, "NaN"),
        ((FRAMES[0], {}), "`reset` and `step` return"),
    ],
)
def test_a_wrong_observation_is_named(car, frame, message):
    with pytest.raises(rc.InputError, match=message):
        car.act(frame, car.initial_state())


DAMAGE = {
    "not a zip": lambda path: path.write_bytes(b""),
    "not a zip file": lambda path: path.write_bytes(path.read_bytes()[:-500]),
    "checksum": lambda path: path.write_bytes(path.read_bytes().replace(b"leak_rate", b"leak_Rate")),
    "model.weights.h5": lambda path: rewrite(path, "model.weights.h5", lambda _: None),
    "could not be loaded": lambda path: rewrite(path, "model.weights.h5", empty_weights),
    "another kind of model": lambda path: keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(
        path
    ),
    "fingerprint": lambda path: change_config(path, fingerprint=[1.0, 2.0]),
    "settings were altered": lambda path: change_config(path, settings=tiny(seed=1).model_dump_json()),
    "later rcrc-keras": lambda path: change_config(path, format_version=99),
    "NaN": lambda path: rc.load_agent(path).with_readout(np.full((13, 2), np.nan)).save(path),
    "not a file, a run folder": lambda path: path.unlink(),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_file_gets_one_line_with_the_cause(saved, cause):
    DAMAGE[cause](saved)
    with pytest.raises(rc.InputError) as error:
        rc.load_agent(saved)
    message = str(error.value).replace(str(saved), "FILE")
    assert cause in message
    assert "FILE" in message
    assert "\n" not in message
    assert len(message) < 250


def test_saving_refuses_a_wrong_name_or_an_unwanted_overwrite(pole, saved):
    with pytest.raises(rc.InputError, match=r"must end in \.keras"):
        pole.save(saved.with_suffix(".h5"))
    with pytest.raises(rc.InputError, match="already exists"):
        pole.save(saved, overwrite=False)


def test_a_shipped_agent_is_found_by_name(pole, saved, monkeypatch):
    monkeypatch.setattr(agent_file, "SHIPPED", saved.parent)
    np.testing.assert_array_equal(rc.load_agent("Pole 1").readout, pole.readout)


def test_a_file_cannot_make_us_import_a_module(pole, saved):
    change_config(saved, settings=pole.settings.replace(env="this:CartPole-v1").model_dump_json())
    with pytest.raises(rc.InputError, match="--import this"):
        rc.evaluate(saved)


def test_evaluate_equals_a_plain_gymnasium_loop_at_the_environments_own_limit(pole):
    balancing = pole.with_readout(np.pad([[0, 0], [0, 0], [0, 5], [0, 0.1]], ((0, 9), (0, 0))))
    scores = [drive(balancing, gym.make("CartPole-v1"), seed)[2] for seed in range(7, 12)]
    result = rc.evaluate(balancing, episodes=5, seed=7, workers=1, progress=False)
    assert max(scores) > max(min(scores), pole.settings.max_steps)
    assert result.scores.tolist() == scores
    assert (result.mean, result.std) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert result.ci95 == pytest.approx(stats.t.interval(0.95, 4, np.mean(scores), stats.sem(scores)))


def test_evaluate_equals_a_plain_loop_on_car_racing(car, monkeypatch):
    monkeypatch.setattr(gym.registry["CarRacing-v3"], "max_episode_steps", 40)
    eager = car.with_readout(car.readout + np.pad([[0, 3, -3]], ((16, 0), (0, 0))))
    _, _, score = drive(eager, gym.make("CarRacing-v3"), 3)
    result = rc.evaluate(eager, 1, 3, 1, progress=False)
    assert result.scores == pytest.approx([score])
    assert [path.shape[1] for path in result.paths] == [2]


def test_the_commands_evaluate_and_record(pole, saved, tmp_path):
    score = drive(pole, gym.make("CartPole-v1"), 5)[2]
    options = ["--seed", "5", "--episodes", "1", "--json", "--workers", "1"]
    report = json.loads(CliRunner().invoke(cli.app, ["evaluate", str(saved), *options]).stdout)
    assert (report["scores"], report["std"], report["ci95"]) == ([score], None, None)
    assert report["versions"]["gymnasium"] == gym.__version__
    gif = tmp_path / "new folder" / "lap.gif"
    assert (
        f"scored {score:.1f}"
        in CliRunner().invoke(cli.app, ["record", str(saved), str(gif), "--seed=5"]).stdout
    )
    assert gif.read_bytes().startswith(b"GIF")
    shortened = ["evaluate", str(saved), *options, "--env-kwarg", "max_episode_steps=3"]
    assert json.loads(CliRunner().invoke(cli.app, shortened).stdout)["scores"] == [3]


def test_record_refuses_a_wrong_name_or_an_environment_with_no_picture(pole, tmp_path, monkeypatch):
    with pytest.raises(rc.InputError, match=r"ends in \.gif"):
        rc.record(pole, tmp_path / "lap.avi")
    with pytest.raises(rc.InputError, match="cannot draw pictures"):
        rc.record(random_agent(tiny(env=register_toy(monkeypatch))), tmp_path / "lap.gif")
    assert not any(tmp_path.iterdir())
