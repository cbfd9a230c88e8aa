"""Factories, optional extras, time limits, and settings that someone else stored."""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
from rcrc_kit import (
    Toy,
    interface_of,
    make_env,
    run_python,
    tiny,
    trained,
    wait_until,
)
from test_docs import run_examples

import rcrc_keras as rc
from rcrc_keras.agents.rollout import play
from rcrc_keras.envs import spares
from rcrc_keras.envs.doom import task as doom
from rcrc_keras.envs.environment import Environment
from rcrc_keras.evaluation import random_scores
from rcrc_keras.experiments.beyond.environments import playable, score_table

TAKE_COVER = "VizdoomTakeCover-v1"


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
    assert interface_of(config.replace(env_kwargs=options)).vector_size == 2
    if is_refused:
        with pytest.raises(rc.InputError, match="pass them yourself"):
            interface_of(config)
    else:
        interface_of(config)


@pytest.mark.parametrize(("keep", "max_steps", "frames"), [(True, 250, 200), (True, 9, 9), (False, 250, 250)])
def test_training_episodes_end_at_the_earlier_limit(keep, max_steps, frames):
    config = tiny(env="Pendulum-v1", keep_time_limit=keep, max_steps=max_steps)
    with closing(Environment.of(config).arena([0])) as arena:
        assert play(arena, lambda _: np.zeros((1, 1)), config).frames == frames


def test_the_random_policy_is_uniform_and_depends_only_on_the_seed():
    def dice():
        return Toy(gym.spaces.Discrete(2), gym.spaces.Discrete(6, start=1))

    config = tiny(env=dice, env_kwargs={"max_episode_steps": 100})
    scores = random_scores(config, 12, workers=1)
    assert scores.mean() == pytest.approx(350, abs=15)  # three standard errors
    assert random_scores(config, 3, seed=9, workers=1).tolist() == scores[9:].tolist()


@pytest.mark.parametrize("options", [{"continuous": False}, {"domain_randomize": True}])
def test_car_racing_options_train_on_gymnasium(options, tmp_path):
    small = {"model": "dense", "image_size": 8, "features": 4, "episodes": 1, "validation_episodes": 1}
    config = rc.Config.from_yaml("evolve", env_kwargs=options, generations=1, max_steps=6, **small)
    agent = rc.train(config, tmp_path, 1, progress=False).agent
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
        seen.append(arena.observe(active, 64)[0])
        return random.random((len(active), arena.interface.actions.logits))

    with closing(Environment.of(config).arena(seeds)) as arena:
        play(arena, policy, config)
        return np.concatenate(seen), arena.envs[0]


@pytest.mark.parametrize(("env", "limit"), [("ALE/Breakout-v5", 27_000), (TAKE_COVER, 525)])
def test_a_reused_game_plays_as_a_new_one_and_writes_nothing(env, limit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = rc.Config.from_yaml("evolve", env=env, max_steps=40)
    assert Environment.of(config).time_limit == limit
    first, game = frames_of(config, [1])
    assert not np.array_equal(frames_of(config, [2])[0], first)
    monkeypatch.setattr(spares, "IDLE_SECONDS", 0)
    again, same_game = frames_of(config, [1])
    assert same_game is game
    np.testing.assert_array_equal(again, first)
    wait_until(lambda: not any(child.name() == "vizdoom" for child in psutil.Process().children()))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "products"), [("TakeCover", True), ("DeadlyCorridor", False), ("MyWayHome-MultiBinary", False)]
)
def test_doom_has_products_only_with_few_choices(name, products):
    config = rc.Config.from_yaml("evolve", env=f"Vizdoom{name}-v1")
    assert (config.retina_products, config.replace(model="rcrc").features) == (products, 512)


def test_doom_is_cut_short_at_its_time_limit(monkeypatch):
    monkeypatch.setattr(doom, "TIME_LIMIT", 20)
    with closing(make_env(rc.Config.from_yaml("evolve", env=TAKE_COVER))) as env:
        env.reset(seed=0)
        steps = [env.step(0)[1:4] for _ in range(5)]
    assert steps == [(4, False, False)] * 4 + [(4, False, True)]


def test_doom_does_not_outlive_a_killed_process():
    script = f"""if True:
        import psutil, rcrc_keras as rc
        from rcrc_keras.envs.environment import Environment
        env = Environment.of(rc.Config(env={TAKE_COVER!r})).make()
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


@pytest.mark.parametrize("wrapper", [gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward])
def test_a_wrapper_that_would_forget_its_statistics_is_refused(wrapper, tmp_path):
    with pytest.raises(rc.InputError, match=f"{wrapper.__name__}, whose statistics"):
        trained(tiny(env=lambda: gym.Wrapper(wrapper(gym.make("CartPole-v1")))), tmp_path)


def test_tuples_and_numpy_scalars_survive_saving_and_resuming(tmp_path):
    options = {"frameskip": (2, np.int64(5)), "repeat_action_probability": np.float32(0.5)}
    config = tiny(env="ALE/Pong-v5", env_kwargs=options, max_steps=2, population=2, generations=1)
    run = trained(config, tmp_path)
    for stored in (run.config, run.agent.settings):
        assert stored.env_kwargs == {"frameskip": (2, 5), "repeat_action_probability": 0.5}
    assert len(trained(run.config.replace(generations=2), tmp_path).history) == 2
    assert len(trained(config.replace(generations=3), tmp_path).history) == 3


def test_dooms_last_picture_is_not_black(monkeypatch):
    monkeypatch.setattr(doom, "TIME_LIMIT", 4)
    with closing(make_env(rc.Config.from_yaml("evolve", env=TAKE_COVER))) as env:
        env.reset(seed=0)
        observation, _, _, truncated, _ = env.step(0)
    assert truncated
    assert observation["screen"].any()


def test_a_game_in_the_users_own_wrappers_is_not_reused():
    import ale_py  # noqa: F401

    config = tiny(env=lambda: gym.Wrapper(gym.make("ALE/Breakout-v5")), max_steps=1)
    assert frames_of(config, [1])[1] is not frames_of(config, [1])[1]


def test_spare_games_are_closed_before_python_ends():
    """Or ALE's bindings print a page about leaks."""
    script = """if True:
        import rcrc_keras as rc
        from rcrc_keras.envs.environment import Environment
        Environment.of(rc.Config(env="ALE/Breakout-v5")).arena([0]).close()"""
    assert run_python("-c", script).stderr == ""
