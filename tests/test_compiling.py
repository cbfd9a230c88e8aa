"""Numba's cache after an upgrade, and where it cannot be written."""

import os
import tempfile
from pathlib import Path
from runpy import run_path

import numba
import pytest
from gymnasium.envs.box2d import car_dynamics

from rcrc_keras.envs.car_racing import kernels, physics, telemetry

MODULE = """
from rcrc_keras.compiling import cached_njit

@cached_njit(STAMP)
def constant():
    return CONSTANT
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Returns a function that runs the module afresh, and gives its result and whether the cache had it."""
    (tmp_path / "module.py").write_text(MODULE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def load(stamp, value):
        function = run_path(tmp_path / "module.py", {"STAMP": stamp, "CONSTANT": value}, "os")["constant"]
        return function(), bool(function.stats.cache_hits)

    return load


def test_a_build_is_reused_until_the_stamp_changes(load):
    assert [load("a", 1), load("a", 1), load("b", 2)] == [(1, False), (1, True), (2, False)]


def test_the_simulators_stamp_follows_gymnasium_and_its_own_files(tmp_path, monkeypatch):
    assert all(kernels.STAMP in kernel.__qualname__ for kernel in (physics.step_cars, telemetry._read))
    (tmp_path / "a.py").write_text("SIZE = 1")
    monkeypatch.setattr(car_dynamics, "__file__", str(tmp_path / "a.py"))
    upgraded = kernels._stamp()
    monkeypatch.setattr(kernels, "__file__", str(tmp_path / "kernels.py"))
    assert len({kernels.STAMP, upgraded, kernels._stamp()}) == 3


@pytest.mark.parametrize("is_private", [True, False])
def test_with_no_place_in_the_package_or_at_home(load, tmp_path, monkeypatch, is_private):
    # Root may write anywhere, but not inside a file.
    (blocked := tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = Path(tmp_path, f"rcrc-keras-{os.getuid()}")
    if not is_private:
        folder.mkdir()
        folder.chmod(0o777)
    assert [load("a", 1), load("a", 1)] == [(1, False), (1, is_private)]
    assert any(folder.iterdir()) == is_private
