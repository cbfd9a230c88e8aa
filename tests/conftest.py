import pytest


@pytest.fixture(scope="session")
def pool():
    """Two workers for the whole session, because each takes seconds to import TensorFlow."""
    from rcrc_keras.workers import open_workers

    with open_workers(2) as workers:
        yield workers
