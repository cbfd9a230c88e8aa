import pytest

from rcrc_keras.settings.threads import use_workers_kernels
from rcrc_keras.workers import open_workers

use_workers_kernels()  # so that runs made in this process can be compared with theirs bit for bit


@pytest.fixture(scope="session")
def pool():
    """Two workers for all tests, because each takes a while to start."""
    with open_workers(2) as workers:
        yield workers


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty working folder, and this process as the only worker."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rcrc_keras.workers.cpu_count", lambda: 1)


@pytest.hookimpl(tryfirst=True)  # before pytest-xdist reads the groups
def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup`, one process starts the pool, and one builds each file's fixtures."""
    for item in items:
        if "pool" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("pool"))
        elif not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
