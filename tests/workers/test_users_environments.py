"""What a user sees of their own environment, in their own process and in others."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from rcrc_kit import assert_same_run, tiny, trained, wait_until

import rcrc_keras as rc

# Unlike `python -m`, an installed command does not look for modules in the current folder.
RCRC = [sys.executable, "-P", "-m", "rcrc_keras"]
MODULE = """
import os, pathlib, time
import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv
from rcrc_keras.envs import calls

class Mine(CartPoleEnv):
    def __init__(self, hangs=False):
        super().__init__()
        self.hangs, self.mark = hangs, pathlib.Path(f"open-{os.getpid()}-{id(self)}")
        self.mark.touch()

    def step(self, action):
        print("my own words")
        if self.hangs:
            calls.SILENT_SECONDS = 2
            time.sleep(600)
        return super().step(action)

    def close(self):
        self.mark.unlink()

gym.register("Mine-v0", "my_envs:Mine", max_episode_steps=3)
"""
each_count = pytest.mark.parametrize("count", [1, 2])


def failing(act):
    class Failing(CartPoleEnv):
        def step(self, action):
            act()

    return tiny(env=Failing)


def training_command(folder, count, **changes):
    (folder / "my_envs.py").write_text(MODULE)
    (folder / "settings.yaml").write_text(tiny(generations=1, **changes).model_dump_json())
    return [*RCRC, "train", "settings.yaml", "--out", "run", "--workers", str(count)]


@each_count
def test_the_commands_find_a_module_in_the_current_folder_and_show_its_output(count, tmp_path):
    def run(command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    result = run([*training_command(tmp_path, count), "--set", "env=my_envs:Mine-v0"])
    assert result.returncode == 0, result.stderr
    assert "my own words" in result.stdout
    assert "Training on my_envs:Mine-v0, reading a vector of 4 numbers" in result.stderr
    evaluate = [*RCRC, "evaluate", "run", "--episodes", "2", "--json", "--workers", str(count)]
    assert "--import my_envs" in run(evaluate).stderr
    lines = run([*evaluate, "--import", "my_envs"]).stdout.splitlines()
    assert [json.loads(line)["scores"] for line in lines if line.startswith("{")] == [[3, 3]]


@each_count
def test_a_hang_is_announced_and_ctrl_c_closes_every_environment(count, tmp_path):
    arguments = training_command(tmp_path, count, env="Mine-v0", env_kwargs={"hangs": True})
    with (tmp_path / "errors").open("w") as errors:
        command = subprocess.Popen(
            [*arguments, "--import", "my_envs"],
            cwd=tmp_path,
            stderr=errors,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        )
    try:
        wait_until(lambda: "time.sleep(600)" in Path(errors.name).read_text() or command.poll() is not None)
        assert list(tmp_path.glob("open-*")), Path(errors.name).read_text()
        os.killpg(command.pid, signal.SIGINT)
        assert command.wait(180) == 130
    finally:
        command.kill()
    assert list(tmp_path.glob("open-*")) == []


@pytest.fixture(params=[1, 2])
def workers(request, pool):
    return pool if request.param == 2 else 1


def test_an_environments_error_arrives_with_its_place(workers, tmp_path):
    def jam():
        raise LookupError("the gripper is stuck")

    with pytest.raises(LookupError, match="gripper") as raised:
        trained(failing(jam), tmp_path, workers)
    assert "in jam" in str(raised.getrepr(style="native"))


def test_an_error_that_cannot_be_unpickled_keeps_its_words(workers, tmp_path):
    class JammedError(Exception):
        def __init__(self, part, angle):
            super().__init__(f"{part} at {angle}")

    def jam():
        raise JammedError("elbow", 90)

    with pytest.raises(Exception, match="elbow at 90"):
        trained(failing(jam), tmp_path, workers)


def test_an_exit_is_named_with_its_message(workers, tmp_path):
    with pytest.raises(rc.InputError, match="exited in `step`: no licence"):
        trained(failing(lambda: sys.exit("no licence")), tmp_path, workers)


def test_a_crash_is_not_blamed_on_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("rcrc_keras.workers.local.MAX_DEATHS", 2)
    with pytest.raises(rc.InputError, match=r"keep ending.*EXIT\(7\).*workers=1"):
        trained(failing(lambda: os._exit(7)), tmp_path, 2)


def test_one_worker_is_this_process(tmp_path):
    here = os.getpid()
    with pytest.raises(rc.InputError, match=f"exited in `step`: {here}$"):
        trained(failing(lambda: sys.exit(os.getpid())), tmp_path, 1)


@pytest.mark.filterwarnings("ignore:.*latest versioned environment")
@pytest.mark.parametrize("env", ["Late", lambda: gym.make("Late-v0")], ids=["no version", "factory"])
def test_an_id_that_the_user_registered_reaches_the_workers(env, pool, tmp_path, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Late-v0", CartPoleEnv, max_episode_steps=500)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert_same_run(
        trained(tiny(env=env), tmp_path / "late", pool), trained(tiny(env="CartPole-v1"), tmp_path / "id")
    )


def test_one_two_and_three_workers_give_the_same_history(pool, tmp_path):
    cnn = {"model": "rcrc", "filters": (16, 16), "kernels": (7, 4), "strides": (2, 2), "population": 7}
    configs = [
        tiny(**cnn, components=4),
        tiny(**cnn, search="gradient"),
        tiny(env="Pendulum-v1", population=7),
    ]
    with rc.open_workers(3) as three:
        for number, config in enumerate(configs):
            alone, *others = (
                trained(config, tmp_path / f"{number}-{n}", workers)
                for n, workers in enumerate([1, pool, three])
            )
            for run in others:
                assert_same_run(alone, run)
