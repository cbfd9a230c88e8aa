"""Factories, optional extras, time limits, and settings that someone else stored."""

import sys
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
from rcrc_kit import Toy, assert_same_run, drive, random_agent, run_python, tiny, wait_until
from test_docs import run_examples

import rcrc_keras as rc
from rcrc_keras.agents.rollout import play
from rcrc_keras.envs import spares
from rcrc_keras.envs.arena import GymnasiumArena, interface_of
from rcrc_keras.envs.doom import contained as doom
from rcrc_keras.envs.factories import factory_name
from rcrc_keras.envs.making import make_env, own_limit
from rcrc_keras.evaluation import random_scores
from rcrc_keras.experiments.beyond.environments import cartpole_without_velocities, playable, score_table

TAKE_COVER = "VizdoomTakeCover-v1"


def pole(limit):
    return lambda: gym.make("CartPole-v1", max_episode_steps=limit)


def test_a_factory_trains_and_resumes_as_the_id_does(pool, tmp_path):
    by_id = rc.train(tiny(env="CartPole-v1"), tmp_path / "id", pool, progress=False)
    rc.train(tiny(env=pole(500), generations=2), tmp_path / "factory", pool, progress=False)
    assert_same_run(rc.train(tiny(env=pole(500)), tmp_path / "factory", pool, progress=False), by_id)
    with pytest.raises(rc.InputError, match="env was 'factory/lambda"):
        rc.train(tiny(env=pole(499)), tmp_path / "factory", pool, progress=False)


def test_a_saved_agent_needs_its_factory_again(pool, tmp_path):
    path, agent = tmp_path / "agent.keras", random_agent(tiny(env=pole(9), max_steps=2))
    agent.save(path)
    del gym.registry[agent.settings.env]
    with pytest.raises(rc.InputError, match="Pass the function as env"):
        rc.evaluate(path)
    scores = [drive(rc.load_agent(path), pole(9)(), seed)[2] for seed in range(2)]
    assert rc.evaluate(path, 2, workers=pool, progress=False, env=pole(9)).scores.tolist() == scores
    assert rc.record(path, tmp_path / "pole.gif", env=pole(9)) == scores[0] > 2
    with pytest.raises(rc.InputError, match=r"shape \(4,\) .* has \(2,\)"):
        rc.evaluate(path, env=cartpole_without_velocities)


def test_nameless_factories_are_named_by_their_contents_in_any_process():
    source = "[lambda: gym.make('A'), lambda: gym.make('B'), partial(gym.make, 'A'), partial(gym.make, 'B')]"
    imports = (
        "import gymnasium as gym; from functools import partial; from rcrc_keras.envs.factories import *"
    )
    names = [factory_name(factory) for factory in eval(source, {"gym": gym, "partial": partial})]
    assert len(set(names)) == 4
    assert run_python("-c", f"{imports}\nprint(*map(factory_name, {source}))").stdout.split() == names


def test_a_bad_factory_is_named():
    lock, single = threading.Lock(), gym.make("CartPole-v1")
    for factory, message in [
        (lambda: 3, "must return a gymnasium.Env, got int"),
        (lambda size: single, "Cannot make the environment .*'size'"),
        (lambda: lock and single, "workers cannot be sent"),
    ]:
        with pytest.raises(rc.InputError, match=message):
            interface_of(tiny(env=factory))
    with pytest.raises(rc.InputError, match="a new environment each time"):
        GymnasiumArena(tiny(env=lambda: single), [0, 1])


def test_stored_settings_cannot_import_a_module(tmp_path, monkeypatch):
    (tmp_path / "sent_along.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    config = rc.Config.from_stored({"env": "sent_along:CartPole-v1"}).replace(generations=1)
    for use in (partial(rc.train, out=tmp_path / "run"), partial(rc.fit_readout, episodes=[]), random_scores):
        with pytest.raises(rc.InputError, match="import it first"):
            use(config)
    assert "sent_along" not in sys.modules
    interface_of(config.replace(env="sent_along:CartPole-v1"))
    del sys.modules["sent_along"]


@pytest.mark.parametrize(
    ("options", "is_refused"),
    [
        ({"vizdoom_path": "engine"}, True),
        ({"inner": {"levels": ["./level"]}}, True),
        ({"env_id": "module:Id"}, True),
        ({"doom_map": "map01; quit"}, True),
        ({"map_name": "8x8", "layout": "S.#\n..G", "gravity": -9.8}, False),
    ],
)
def test_stored_options_cannot_name_a_file_or_a_program(options, is_refused):
    def anything(**_):
        return Toy(gym.spaces.Discrete(2), gym.spaces.Discrete(2))

    config = rc.Config.from_stored({"env": rc.Config(env=anything).env, "env_kwargs": options})
    assert interface_of(config.replace(env_kwargs=options)).observation_shape == (2,)
    if is_refused:
        with pytest.raises(rc.InputError, match="pass them yourself"):
            interface_of(config)
    else:
        interface_of(config)


@pytest.mark.parametrize(("keep", "max_steps", "frames"), [(True, 250, 200), (True, 9, 9), (False, 250, 250)])
def test_training_episodes_end_at_the_earlier_limit(keep, max_steps, frames):
    config = tiny(env="Pendulum-v1", keep_time_limit=keep, max_steps=max_steps)
    with closing(GymnasiumArena(config, [0])) as arena:
        assert play(arena, lambda _: np.zeros((1, 1)), config).frames == frames


def test_the_random_policy_is_uniform_and_depends_only_on_the_seed(pool):
    def dice():
        return Toy(gym.spaces.Discrete(2), gym.spaces.Discrete(6, start=1))

    config = tiny(env=dice, max_steps=100)
    scores = random_scores(config, 12, workers=pool)
    assert scores.mean() == pytest.approx(350, abs=15)  # three standard errors
    assert random_scores(config, 3, seed=9, workers=pool).tolist() == scores[9:].tolist()


@pytest.mark.parametrize("options", [{"continuous": False}, {"domain_randomize": True}])
def test_car_racing_options_train_on_gymnasium(options, pool, tmp_path):
    small = {"model": "dense", "image_size": 8, "features": 4, "episodes": 1, "validation_episodes": 1}
    config = rc.Config.from_yaml("evolve", env_kwargs=options, generations=1, max_steps=6, **small)
    agent = rc.train(config, tmp_path, pool, progress=False).agent
    assert agent.readout.shape[1] == (5 if "continuous" in options else 3)
    assert config.frame_skip == 3


@pytest.mark.parametrize(
    ("env", "module", "extra"),
    [("ALE/Pong-v5", "ale_py", "atari"), (TAKE_COVER, "vizdoom.gymnasium_wrapper", "doom")],
)
def test_a_missing_extra_is_named_and_left_out(env, module, extra, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(rc.InputError, match=rf'pip install "\.\[{extra}\]"'):
        rc.train(tiny(env=env), tmp_path / "run")
    assert not any(tmp_path.iterdir())
    configs, left_out = playable({"game": tiny(env=env), "pole": tiny(env="CartPole-v1")})
    assert list(configs) == ["pole"]
    assert extra in score_table({}, left_out).left_out[0]


def frames_of(config, seeds):
    """Every picture of a short episode of the last seed, and the environments that played."""
    seen, random = [], np.random.default_rng(0)

    def policy(active):
        seen.append(arena.observe(active))
        return random.random((len(active), arena.interface.actions.logits))

    with closing(GymnasiumArena(config, seeds)) as arena:
        play(arena, policy, config)
        return np.concatenate(seen), arena.envs[0]


@pytest.mark.parametrize(
    ("env", "module", "limit"), [("ALE/Breakout-v5", "ale_py", 27_000), (TAKE_COVER, "vizdoom", 525)]
)
def test_a_reused_game_plays_as_a_new_one_and_writes_nothing(env, module, limit, tmp_path, monkeypatch):
    pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    config = rc.Config.from_yaml("evolve", env=env, max_steps=40)
    assert own_limit(config) == limit
    first, game = frames_of(config, [1])
    assert not np.array_equal(frames_of(config, [2])[0], first)
    monkeypatch.setattr(spares, "IDLE_SECONDS", 0)
    again, same_game = frames_of(config, [1])
    assert same_game is game
    np.testing.assert_array_equal(again, first)
    wait_until(lambda: not any(child.name() == "vizdoom" for child in psutil.Process().children()))
    assert not any(tmp_path.iterdir())


def test_doom_is_cut_short_at_its_time_limit(monkeypatch):
    pytest.importorskip("vizdoom")
    monkeypatch.setattr(doom, "TIME_LIMIT", 20)
    with closing(make_env(rc.Config.from_yaml("evolve", env=TAKE_COVER))) as env:
        env.reset(seed=0)
        steps = [env.step(0)[1:4] for _ in range(5)]
    assert steps == [(4, False, False)] * 4 + [(4, False, True)]


def test_doom_does_not_outlive_a_killed_process():
    pytest.importorskip("vizdoom")
    script = f"""if True:
        import psutil, rcrc_keras as rc
        from rcrc_keras.envs.making import make_env
        env = make_env(rc.Config(env={TAKE_COVER!r}))
        env.reset()
        (engine,) = (child for child in psutil.Process().children() if child.name() == "vizdoom")
        print(engine.pid, engine.cwd(), flush=True)
        psutil.Process().kill()"""
    pid, folder = run_python("-c", script).stdout.splitlines()[-1].split(maxsplit=1)
    wait_until(lambda: not Path(folder).parent.exists())
    wait_until(lambda: not any(p.pid == int(pid) and p.status() != "zombie" for p in psutil.process_iter()))


def test_the_manuals_example_learns(scratch):
    names = run_examples("environments.md")
    assert names["result"].mean > names["chance"].mean() + 10
