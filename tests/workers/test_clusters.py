"""A real `dask scheduler` and real `dask worker`s on loopback, each in a folder of its own."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import gymnasium as gym
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from rcrc_kit import assert_same_run, scores_of, tiny, wait_until
from typer.testing import CliRunner

import rcrc_keras as rc
from rcrc_keras import cli
from rcrc_keras.models.extractors.random_network import extractor
from rcrc_keras.training.curriculum import Curriculum
from rcrc_keras.workers import cluster as dask_workers

pytestmark = pytest.mark.xdist_group("cluster")  # the tests share one cluster, in this order
LOOPBACK_ONLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
GRADIENT = {"model": "dense_esn", "search": "gradient", "batch_size": 1, "max_steps": 30}


class Cluster:
    def __init__(self, folders, stack):
        self._folders, self._stack = folders, stack
        contact = folders.mktemp("contact") / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", contact)
        wait_until(lambda: contact.exists() and contact.read_text().strip().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]

    def start_worker(self, threads=1, **variables):
        return self._start("worker", self.address, "--no-nanny", "--nthreads", str(threads), **variables)

    def _start(self, *arguments, **variables):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *LOOPBACK_ONLY],
            cwd=self._folders.mktemp(arguments[0]),
            env=os.environ | variables,
            stderr=subprocess.DEVNULL,
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory, stack)


@pytest.fixture
def one_worker(cluster):
    with rc.open_workers(scheduler=cluster.address) as pool:
        if not pool.client.nthreads():
            cluster.start_worker()
            pool.client.wait_for_workers(1, timeout=180)
        yield pool, *pool.client.nthreads()


@pytest.mark.parametrize("listens", [False, True], ids=["closed", "silent"])
def test_a_wrong_address_is_named_while_waiting_and_at_the_end(listens, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(dask_workers, "CONNECT_SECONDS", 0.5)
    monkeypatch.setattr(dask_workers, "QUIET_SECONDS", 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if listens:
            deaf.listen()
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(rc.InputError, match=f"No Dask scheduler answers at {address}"):
            rc.train(tiny(), tmp_path, scheduler=address)
    assert f"for a Dask scheduler at {address}" in capsys.readouterr().err


def test_a_scheduler_with_no_workers_is_named_while_waiting_and_at_the_end(
    cluster, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(dask_workers, "VACANT_SECONDS", 2)
    with pytest.raises(rc.InputError, match=r"Gave up after 2 s.* no workers"):
        rc.train(tiny(), tmp_path, scheduler=cluster.address)
    assert capsys.readouterr().err.count("Waiting for up to 2 s") == 1


def test_a_killed_worker_and_a_late_one_change_nothing(cluster, tmp_path, monkeypatch, capsys):
    class Fatal(CartPoleEnv):
        def reset(self, *, seed=None, options=None):
            if str(seed) == os.environ.get("FATAL_SEED"):
                os.kill(os.getpid(), signal.SIGKILL)
            return super().reset(seed=seed, options=options)

    monkeypatch.setattr(dask_workers, "VACANT_SECONDS", 300)  # a busy machine is slow to start a worker
    monkeypatch.setitem(gym.registry, "Fatal-v0", gym.envs.registration.EnvSpec("Fatal-v0", Fatal))
    config = tiny(env="Fatal-v0", **GRADIENT)
    first = cluster.start_worker(FATAL_SEED=str(Curriculum(config).seeds(2)[2]))
    threading.Thread(target=lambda: first.wait() and cluster.start_worker(threads=2), daemon=True).start()
    remote = rc.train(config, tmp_path / "remote", scheduler=cluster.address, progress=False)
    assert first.returncode == -signal.SIGKILL
    assert capsys.readouterr().err.count("--nworkers 2 --nthreads 1") == 1
    assert_same_run(remote, rc.train(config, tmp_path / "local", 1, progress=False))


def test_the_fingerprint_is_checked_after_the_start_too(one_worker, tmp_path, monkeypatch):
    (pool, address), write = one_worker, rc.Run.write_checkpoint

    def draw_other_weights():
        extractor.RandomNetwork.fingerprint = [1.0, 2.0]

    def draw_the_right_ones():
        extractor.RandomNetwork.fingerprint = property(lambda network: network.layers.fingerprint)

    def write_then_spoil(run, checkpoint):
        write(run, checkpoint)
        pool.client.run(draw_other_weights)

    monkeypatch.setattr(rc.Run, "write_checkpoint", write_then_spoil)
    with pytest.raises(rc.InputError, match=f"{address}.* fingerprint"):
        rc.train(tiny(env="CartPole-v1", **GRADIENT), tmp_path, scheduler=pool.client, progress=False)
    pool.client.run(draw_the_right_ones)
    assert len(rc.Run(tmp_path).history) == 1


def test_the_command_uses_an_existing_scheduler_and_leaves_it_running(one_worker, cluster, tmp_path):
    pool, _ = one_worker
    run = rc.train(tiny(env="CartPole-v1"), tmp_path, scheduler=cluster.address, progress=False)
    command = ["evaluate", str(tmp_path), "--episodes", "2", "--json", "--scheduler", cluster.address]
    assert json.loads(CliRunner().invoke(cli.app, command).stdout)["scores"] == scores_of(run)
    assert list(pool.results(os.getpid, [()])) == list(pool.client.run(os.getpid).values())


@pytest.mark.parametrize("package", ["rcrc-keras", "gymnasium"])
def test_a_worker_with_another_version_is_named(package, one_worker, monkeypatch):
    pool, address = one_worker
    theirs = dask_workers._installation()[package]
    monkeypatch.setitem(dask_workers._installation(), package, "99")
    with pytest.raises(rc.InputError, match=f"{address}.* has {package} {theirs} rather than 99"):
        list(pool.results(abs, [(1,)]))


def test_a_worker_that_lacks_a_module_is_named(one_worker):
    pool, address = one_worker
    with pytest.raises(rc.InputError, match=f"{address} cannot import rcrc_kit"):
        list(pool.results(tiny, [()]))


def test_workers_that_paused_for_memory_are_not_waited_for(one_worker, monkeypatch):
    def pause(dask_worker, paused):
        dask_worker.memory_manager.memory_pause_fraction = 1e-9 if paused else 1e9

    pool, _ = one_worker
    monkeypatch.setattr(dask_workers, "VACANT_SECONDS", 1)
    pool.client.run(pause, paused=True)
    wait_until(lambda: pool._roll_call()[0]["status"] == "paused")
    with pytest.raises(rc.InputError, match="--memory-limit"):
        list(pool.results(abs, [(1,)]))
    pool.client.run(pause, paused=False)


def test_a_scheduler_that_dies_is_named(cluster, monkeypatch):
    """Last, since it ends the cluster."""
    monkeypatch.setattr(dask_workers, "CONNECT_SECONDS", 2)

    def two_jobs_with_a_death_between():
        yield (1,)
        cluster.scheduler.kill()
        cluster.scheduler.wait()
        yield (2,)

    with rc.open_workers(scheduler=cluster.address) as pool, pytest.raises(rc.InputError, match="was lost"):
        list(pool.results(abs, two_jobs_with_a_death_between()))
