"""Real processes: started, interrupted and killed."""

import os
import signal
import subprocess
from contextlib import suppress

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rcrc_kit import CARTPOLE, COMMAND, assert_same_run, quick, run_python, tiny, wait_until

import rcrc_keras as rc
from rcrc_keras.workers import split

UNGUARDED_SCRIPT = """
import gymnasium as gym
import rcrc_keras as rc

class Generous(gym.envs.registration.load_env_creator("gymnasium.envs.classic_control:CartPoleEnv")):
    def step(self, action):
        return super().step(action)[0], 7.0, False, False, {}

gym.register("Generous-v0", Generous, max_episode_steps=3)
rc.build_visual_model(rc.Config(model="dense", image_size=8))(gym.spaces.Box(0, 1, (1, 8, 8, 3)).sample())
config = rc.Config(env="Generous-v0", model="dense", generations=1, population=2, episodes=1, max_steps=2)
print(rc.train(config, "run", workers=2).history["mean"][0])
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@given(st.integers(1, 2000), st.integers(1, 256))
@quick
def test_batches_cover_every_episode_once(count, batch_size):
    batches = split(count, batch_size)
    assert np.concatenate(batches).tolist() == list(range(count))
    assert all(1 <= len(batch) <= batch_size for batch in batches)


@pytest.mark.parametrize("count", [0, 100_000])
def test_an_absurd_worker_count_is_refused(count, tmp_path):
    with pytest.raises(rc.InputError, match="workers must be from 1"):
        rc.train(tiny(), tmp_path / "run", workers=count)
    assert not (tmp_path / "run").exists()


def test_local_workers_are_other_processes_with_one_thread_and_no_open_port(pool):
    (pid,) = pool.results(os.getpid, [()])
    assert pid != os.getpid()
    assert psutil.Process(pid).net_connections() == []
    names = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
    assert list(pool.results(os.getenv, [(name,) for name in names])) == ["1"] * 3


def test_a_jobs_own_timeout_is_raised_rather_than_waited_for(pool):
    def fail():
        raise TimeoutError("from the job")

    with pytest.raises(TimeoutError, match="from the job"):
        list(pool.results(fail, [()]))


def test_a_killed_workers_job_is_redone(tmp_path):
    marker = tmp_path / "died"

    def square(number):
        if number == 2 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    with rc.open_workers(2) as workers:
        assert list(workers.results(square, [(1,), (2,), (3,)])) == [1, 4, 9]
        replacement = psutil.Process(*workers.results(os.getpid, [()]))
    assert marker.exists()
    assert has_ended(replacement)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "sigkill"])
def test_a_stopped_command_leaves_no_worker_and_resumes_exactly(stop, tmp_path):
    config = tiny(**CARTPOLE, search="gradient", generations=1_000_000, validate_every=1_000_000)
    run, settings = rc.Run(tmp_path / "stopped"), tmp_path / "settings.yaml"
    settings.write_text(config.model_dump_json())
    arguments = ["train", settings, "--out", run.folder, "--workers", "2"]
    command = psutil.Popen(
        [*COMMAND, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and would pass that on to the command.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    workers = []
    try:
        wait_until(lambda: (run.folder / "history.csv").exists() or command.poll() is not None)
        workers = command.children(recursive=True)
        os.killpg(command.pid, stop)
        _, errors = command.communicate(timeout=180)
        assert workers
        wait_until(lambda: all(map(has_ended, workers)))
    finally:
        for process in (command, *workers):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    if stop == signal.SIGINT:
        assert command.returncode == 130
        assert errors.endswith("Stopped. The same command resumes this run.\n")
    assert "Traceback" not in errors
    config = config.replace(generations=len(run.history) + 3)
    assert_same_run(
        *(rc.train(config, out, 1, progress=False) for out in (run.folder, tmp_path / "straight"))
    )


def test_a_script_needs_no_main_guard_and_may_define_its_own_environment(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    result = run_python("script.py", cwd=tmp_path)
    assert result.stdout == "14.0\n", result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "script.py"]
