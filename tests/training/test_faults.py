"""Kills, full disks and rivals for a folder, in forked processes, which cost little to start."""

import errno
import itertools
import multiprocessing
import os
import resource
import signal
import stat
import sys

import numpy as np
import pytest
from rcrc_kit import CARTPOLE, assert_same_run, contents, register_toy, tiny

import rcrc_keras as rc
from rcrc_keras.files import PARTIAL_PREFIX, replacing
from rcrc_keras.training import loop, runs
from rcrc_keras.training.curriculum import Curriculum

FORK = multiprocessing.get_context("fork")
CONFIG = tiny(**CARTPOLE, model="dense", validate_every=1, replay=0.5, sigma=1)
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def light_training(monkeypatch):
    rc.Agent  # noqa: B018 (imported once here, not in each child)
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    for name in ("versions", "hardware"):
        monkeypatch.setattr(runs, name, dict)


def train(folder, generations):
    return rc.train(CONFIG.replace(generations=generations), folder, 1, progress=False)


def exit_code(function, *arguments):
    child = FORK.Process(target=function, args=arguments)
    child.start()
    child.join(120)
    code = child.exitcode
    child.kill()
    return code


def at_each_call(action, name=None):
    """Call `action` before every call of a built-in function, or only of those with this name."""
    sys.setprofile(
        lambda _, event, called: event == "c_call" and name in (None, called.__name__) and action()
    )


def test_twenty_kills_lose_only_the_generation_in_progress(tmp_path, monkeypatch):
    begun, play = FORK.RawValue("i", 0), Curriculum.seeds

    def note_and_play(curriculum, number):
        begun.value = number
        return play(curriculum, number)

    def train_until(moment, name):
        calls = itertools.count()
        at_each_call(lambda: next(calls) == moment and os.kill(os.getpid(), signal.SIGKILL), name)
        train(run.folder, 1000)

    def calls_in_two_generations(name):
        calls = itertools.count()
        at_each_call(calls.__next__, name)
        try:
            train(tmp_path / f"counting {name}", 2)
        finally:
            sys.setprofile(None)
        return next(calls)

    monkeypatch.setattr(Curriculum, "seeds", note_and_play)
    train(tmp_path / "warm-up", 1)
    # Writing takes few calls, so every other kill is aimed at it.
    spans = {name: calls_in_two_generations(name) for name in (None, "write")}
    run, random, done, cut_writes = rc.Run(tmp_path / "killed"), np.random.default_rng(0), 0, 0
    for name in 10 * list(spans):
        begun.value = done
        assert exit_code(train_until, random.integers(spans[name]), name) == -signal.SIGKILL
        checkpoint, before = run.read_checkpoint(), done
        done = len(checkpoint.history) if checkpoint else 0
        assert done >= max(begun.value - 1, before)
        if done > 1:
            assert len(run.history) >= done - 1
            assert rc.load_agent(run.folder).readout.any()
        cut_writes += any(run.folder.glob(PARTIAL_PREFIX + "*"))
    assert min(done, cut_writes) >= 5
    straight = train(tmp_path / "straight", done + 1)
    assert_same_run(straight, train(run.folder, done + 1))
    assert contents(run.folder).keys() == contents(straight.folder).keys()


@pytest.mark.parametrize(
    ("room", "victim"), [(100, "manifest.json"), (5000, "agent.keras"), (15_000, "checkpoint.npz")]
)
def test_a_full_disk_names_the_file_and_loses_nothing(tmp_path, room, victim):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(OSError, match=victim) as raised:
            run.agent.save(run.folder / victim) if victim == "agent.keras" else train(run.folder, 4)
        assert raised.value.errno == errno.EFBIG

    run = train(tmp_path / "full", 2)
    before = contents(run.folder)
    assert exit_code(fill_up) == 0
    assert contents(run.folder).keys() == before.keys()
    assert contents(run.folder)[victim] == before[victim]
    assert_same_run(train(tmp_path / "straight", 4), train(run.folder, 4))


def test_a_file_reaches_the_disk_before_its_name_and_its_name_before_we_go_on(tmp_path, monkeypatch):
    path, synced = tmp_path / "result", []

    def note(descriptor):
        found = os.fstat(descriptor)
        synced.append(("folder" if stat.S_ISDIR(found.st_mode) else found.st_size, path.read_text()))

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", note)
    with replacing(path) as partial:
        partial.write_text("newer")
    assert synced == [(5, "old"), ("folder", "newer")]


def test_a_rival_is_refused_until_the_first_process_dies(tmp_path):
    playing = FORK.Event()

    def stall(*_):
        playing.set()
        signal.pause()

    def train_and_stall():
        Curriculum.seeds = stall
        train(tmp_path / "shared", 2)

    first = FORK.Process(target=train_and_stall)
    first.start()
    try:
        assert playing.wait(120)
        before = contents(tmp_path / "shared")
        for config in CONFIG, CONFIG.replace(seed=1):
            with pytest.raises(rc.InputError, match="Another process is training"):
                rc.train(config, tmp_path / "shared", 1)
        assert contents(tmp_path / "shared") == before
    finally:
        first.kill()
        first.join()
    assert_same_run(train(tmp_path / "straight", 2), train(tmp_path / "shared", 2))


@pytest.mark.parametrize("search", ["cma", "gradient"])
@pytest.mark.parametrize("reward", [np.nan, np.inf, -np.inf])
def test_a_bad_reward_in_a_later_generation_spoils_nothing(tmp_path, monkeypatch, search, reward):
    def train_toy(name, generations, **options):
        config = CONFIG.replace(env=register_toy(monkeypatch, **options), search=search)
        return rc.train(config.replace(generations=generations), tmp_path / name, 1, progress=False)

    before = contents(train_toy("run", 1).folder)
    with pytest.raises(rc.InputError, match="gave a reward that is NaN"):
        train_toy("run", 2, reward=reward)
    assert contents(tmp_path / "run") | {"manifest.json": 0} == before | {"manifest.json": 0}
    assert_same_run(train_toy("straight", 2), train_toy("run", 2))


def test_a_run_that_failed_at_its_start_does_not_block_mended_settings(tmp_path, monkeypatch):
    (tmp_path / ".DS_Store").touch()
    with pytest.raises(rc.InputError, match="NaN"):
        rc.train(CONFIG.replace(env=register_toy(monkeypatch, reward=np.nan)), tmp_path, 1)
    assert train(tmp_path, 1).config.env == "CartPole-v1"


def test_a_finished_runs_shortened_history_is_written_again(tmp_path):
    whole = train(tmp_path, 3).history
    whole[:2].to_csv(tmp_path / "history.csv", index=False)
    assert train(tmp_path, 3).history.equals(whole)
