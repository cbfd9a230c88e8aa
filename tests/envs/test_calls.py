"""Environments that are slightly off, or that fail."""

import threading

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from rcrc_kit import assert_same_run, random_agent, scores_of, tiny, trained

import rcrc_keras as rc
from rcrc_keras.envs import calls

SEEN = np.float32([0.5, -0.5])
RED = np.broadcast_to(np.uint8([255, 0, 0]), (10, 12, 3))


class Stub(gym.Env):
    observation_space, action_space = gym.spaces.Box(-1, 1, (2,)), gym.spaces.Discrete(2)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        return SEEN, {}

    def step(self, action):
        return SEEN, 1.0 + action, False, False, {}

    def render(self):
        return RED


@pytest.fixture(params=["id", "factory"])
def stub(request, monkeypatch):
    """Settings for a `Stub` with other methods."""

    def config(**methods):
        kind = type("Sloppy", (Stub,), methods)
        spec = gym.envs.registration.EnvSpec("Sloppy-v0", kind, max_episode_steps=4)
        monkeypatch.setitem(gym.registry, spec.id, spec)
        env = spec.id if request.param == "id" else lambda: gym.wrappers.TimeLimit(kind(), 4)
        return tiny(env=env, max_steps=4, generations=2)

    return config


PLAIN = {
    "no info": {"reset": lambda self, seed=None, options=None: SEEN},
    "lists": {
        "reset": lambda self, **_: [SEEN.tolist(), None],
        "step": lambda self, action: [SEEN.tolist(), 1 + int(action), 0, 0, None],
    },
    "arrays": {
        "step": lambda self, action: (SEEN[None], np.array([1.0 + action]), np.array([False]), np.False_, {})
    },
}


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize("fault", PLAIN)
def test_a_reply_whose_meaning_is_plain_trains_evaluates_and_records(stub, fault, tmp_path):
    right = trained(stub(), tmp_path / "right")
    expected = scores_of(right)
    sloppy = trained(stub(**PLAIN[fault]), tmp_path / "sloppy")
    assert_same_run(sloppy, right)
    assert scores_of(sloppy) == expected
    assert rc.record(sloppy, tmp_path / "episode.gif") == expected[0]


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"reset": lambda self, seed=None: (SEEN, {})}, "`reset` does not follow.*'options'"),
        ({"reset": lambda self: SEEN}, "`reset` does not follow"),
        ({"reset": lambda self, **_: None}, "`reset` does not follow"),
        ({"step": lambda self, action: (SEEN, 1.0, False, {})}, "`step` does not follow"),
        ({"step": lambda self, action: None}, "`step` does not follow"),
        ({"step": lambda self, action: (SEEN, None, False, False, {})}, "one number as the reward"),
        ({"step": lambda self, action: (SEEN, SEEN, False, False, {})}, "one number as the reward"),
        ({"step": lambda self, action: (SEEN[:1], 1.0, False, False, {})}, "2 numbers, got 1"),
        ({"step": lambda self, action: ({"x": SEEN}, 1.0, False, False, {})}, "got a dict"),
        ({"step": lambda self, action: (SEEN * np.nan, 1.0, False, False, {})}, "NaN"),
    ],
)
def test_any_other_reply_is_named(stub, methods, message, tmp_path):
    with pytest.raises(rc.InputError, match=message):
        trained(stub(**methods), tmp_path)


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize(
    "picture",
    [
        RED / 255,
        RED.astype(int),
        RED.tolist(),
        [RED, RED],
        RED.transpose(2, 0, 1),
        RED > 0,
        np.dstack([RED, RED[..., :1]]),
        Image.fromarray(RED),
    ],
    ids=["floats", "int64", "lists", "frames", "channels first", "bools", "alpha", "pillow"],
)
def test_a_picture_in_another_form_is_recorded(stub, picture, tmp_path):
    rc.record(random_agent(stub(render=lambda self: picture)), tmp_path / "episode.gif")
    with Image.open(tmp_path / "episode.gif") as gif:
        np.testing.assert_array_equal(gif.convert("RGB"), RED.repeat(30, 0).repeat(30, 1))  # enlarged


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize("picture", [None, "text", np.zeros(5)])
def test_a_render_that_is_no_picture_is_named(stub, picture, tmp_path):
    with pytest.raises(rc.InputError, match="cannot draw pictures"):
        rc.record(random_agent(stub(render=lambda self: picture)), tmp_path / "episode.gif")


def test_an_environments_own_unpacking_error_is_not_blamed_on_the_api(stub, tmp_path):
    def step(self, action):
        _, _, _ = SEEN

    with pytest.raises(ValueError, match="not enough values") as raised:
        trained(stub(step=step), tmp_path)
    assert raised.traceback[-1].name == "step"
    assert raised.type is ValueError


def test_a_hang_is_announced_with_its_place(monkeypatch):
    notices, told = [], threading.Event()

    class Hanging(Stub):
        def step(self, action):
            told.wait(60)
            return super().step(action)

    monkeypatch.setattr(calls, "SILENT_SECONDS", 1)
    monkeypatch.setattr(calls, "tell", lambda notice: (notices.append(notice), told.set()))
    calls.step(Hanging(), 0)
    (notice,) = notices
    assert "has not answered" in notice
    assert "told.wait(60)" in notice
