"""A factory's identity, and training with one."""

import threading
from collections import deque
from datetime import date
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from rcrc_kit import assert_same_run, drive, interface_of, random_agent, run_python, scores_of, tiny, trained

import rcrc_keras as rc
from rcrc_keras.envs import factories
from rcrc_keras.envs.environment import Environment
from rcrc_keras.envs.factories import pinned_name
from rcrc_keras.experiments.suite.tasks import cartpole_without_velocities


def pole(limit):
    return lambda: gym.make("CartPole-v1", max_episode_steps=limit)


def test_a_factory_trains_and_resumes_as_the_id_does(tmp_path):
    by_id = rc.train(tiny(env="CartPole-v1"), tmp_path / "id", 1, progress=False)
    rc.train(tiny(env=pole(500), generations=2), tmp_path / "factory", 1, progress=False)
    assert_same_run(rc.train(tiny(env=pole(500)), tmp_path / "factory", 1, progress=False), by_id)
    with pytest.raises(rc.InputError, match="env was 'factory/lambda"):
        rc.train(tiny(env=pole(499)), tmp_path / "factory", 1, progress=False)


def test_a_saved_agent_needs_its_factory_again(tmp_path, monkeypatch):
    path, agent = tmp_path / "agent.keras", random_agent(tiny(env=pole(9), max_steps=2))
    agent.save(path)
    monkeypatch.setattr(factories, "_pinned", {})
    with pytest.raises(rc.InputError, match="Pass the function as env"):
        rc.evaluate(path)
    scores = [drive(rc.load_agent(path), pole(9)(), seed)[2] for seed in range(2)]
    assert rc.evaluate(path, 2, workers=1, progress=False, env=pole(9)).scores.tolist() == scores
    assert rc.record(path, tmp_path / "pole.gif", env=pole(9)) == scores[0] > 2
    with pytest.raises(rc.InputError, match=r"4 numbers, but .* 2 numbers"):
        rc.evaluate(path, env=cartpole_without_velocities)


def test_nameless_factories_are_named_by_their_contents_in_any_process():
    source = "[lambda: gym.make('A'), lambda: gym.make('B'), partial(gym.make, 'A'), partial(gym.make, 'B')]"
    imports = (
        "import gymnasium as gym; from functools import partial; from rcrc_keras.envs.factories import *"
    )
    names = [pinned_name(factory) for factory in eval(source, {"gym": gym, "partial": partial})]
    assert len(set(names)) == 4
    assert run_python("-c", f"{imports}\nprint(*map(pinned_name, eval({source!r})))").stdout.split() == names


def test_a_bad_factory_is_named():
    single = gym.make("CartPole-v1")
    for factory, message in [
        (lambda: 3, "must return a gymnasium.Env, got int"),
        (lambda size: single, "Cannot make the environment .*'size'"),
    ]:
        with pytest.raises(rc.InputError, match=message):
            interface_of(tiny(env=factory))
    with pytest.raises(rc.InputError, match="a new environment each time"):
        Environment.of(tiny(env=lambda: single)).arena([0, 1])


def test_a_factory_that_cannot_travel_is_named_and_trains_in_this_process(pool, tmp_path):
    lock = threading.Lock()
    config = tiny(env=lambda: lock and gym.make("CartPole-v1"))
    with pytest.raises(rc.InputError, match=r"workers cannot be sent.*workers=1"):
        rc.train(config, tmp_path, pool, progress=False)
    assert len(rc.train(config, tmp_path, 1, progress=False).history) == 3


pytestmark = pytest.mark.filterwarnings("ignore:.*already returned terminated")
SCRIPT = """
import gymnasium as gym

class Paying(gym.Wrapper):
    def step(self, action):
        return self.env.step(action)[0], 1.0, False, False, {}

def make_env():
    return Paying(gym.make("CartPole-v1", max_episode_steps=LIMIT))

LIMIT = 5
"""


def script(text=SCRIPT):
    exec(text, names := {"__name__": "__main__"})
    return names


@pytest.fixture(autouse=True)
def no_known_factories(monkeypatch):
    for table in ("_named", "_offered", "_pinned"):
        monkeypatch.setattr(factories, table, {})


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(
    "edit",
    [("1.0", "2.0"), ("LIMIT = 5", "LIMIT = 6"), ("=LIMIT", "=LIMIT + 1"), ("CartPole-v1", "CartPole-v0")],
)
def test_an_edited_factory_does_not_get_the_old_run(edit, tmp_path):
    run = trained(tiny(env=script()["make_env"], generations=1), tmp_path)
    edited = script(SCRIPT.replace(*edit))["make_env"]
    with pytest.raises(rc.InputError, match="code or data has changed"):
        trained(tiny(env=edited, generations=1), tmp_path)
    rc.register_factory(edited, name=run.config.env)
    assert len(trained(tiny(env=edited, generations=2), tmp_path).history) == 2


@pytest.mark.parametrize(
    "addition",
    ["\n\n# a comment\n", "env = gym.make('Acrobot-v1')\n", "step = 3\n"],
    ids=["lines", "env", "step"],
)
def test_the_rest_of_a_script_does_not_change_a_factorys_name(addition):
    """The wrapper has attributes called `env` and `step`, which are not the script's variables."""
    other = script(SCRIPT.replace("class Paying", addition + "class Paying"))
    assert pinned_name(other["make_env"]) == pinned_name(script()["make_env"])


def test_a_script_has_the_same_name_in_another_process(tmp_path):
    ending = "\nimport rcrc_keras as rc\nprint(rc.Config(env=make_env).env)"
    (tmp_path / "moved.py").write_text(SCRIPT + ending)
    assert run_python(tmp_path / "moved.py").stdout.strip() == pinned_name(script()["make_env"])


@pytest.mark.parametrize(
    "loop",
    [
        "configs = []\nfor n in (3, 4):\n    configs.append(tiny(env=lambda: make(max_episode_steps=n)))",
        "configs = [tiny(env=lambda: make(max_episode_steps=n)) for n in (3, 4)]",
        "configs = [tiny(env=lambda: make(3)), tiny(env=lambda: make(4))]",
    ],
    ids=["global", "closure", "small integer"],
)
def test_each_lambda_of_a_loop_keeps_its_own_environment(loop):
    names = {"__name__": "__main__", "tiny": tiny, "make": partial(gym.make, "CartPole-v1")}
    exec(loop, names)
    assert [Environment.of(config).time_limit for config in names["configs"]] == [3, 4]


@pytest.mark.parametrize(
    "pair",
    [
        (Path("easy.map"), Path("hard.map")),
        (date(2020, 1, 1), date(2021, 1, 1)),
        (deque([1]), deque([2])),
        (np.zeros(2000), np.eye(1, 2000, 1000)[0]),
        (gym.spaces.Discrete(2), gym.spaces.Discrete(3)),
        (np.sin, np.cos),
    ],
    ids=lambda pair: type(pair[0]).__name__,
)
def test_factories_that_differ_only_in_their_data_differ_in_name(pair):
    assert len({pinned_name(partial(gym.make, "Mine-v0", option=value)) for value in pair}) == 2


@pytest.mark.parametrize("names", [("easy", "hard"), ("pole.v1", "pole.v2"), ("pole@1", "pole@2")])
def test_a_registered_name_is_the_whole_identity(names, tmp_path):
    trained(tiny(env=rc.register_factory(pole(5), name=names[0]), generations=1), tmp_path)
    with pytest.raises(rc.InputError, match="env was"):
        trained(tiny(env=rc.register_factory(pole(5), name=names[1]), generations=1), tmp_path)
    rc.register_factory(pole(3), name=names[0])
    assert scores_of(tmp_path) == [3, 3]


def test_a_registered_factory_serves_a_stored_agent_unless_it_was_edited(tmp_path):
    trained(tiny(env=script()["make_env"], generations=1), tmp_path)
    factories._pinned.clear()
    rc.register_factory(script(SCRIPT.replace("1.0", "2.0"))["make_env"])
    with pytest.raises(rc.InputError, match="was other code"):
        scores_of(tmp_path)
    rc.register_factory(script()["make_env"])
    assert scores_of(tmp_path) == [5, 5]
