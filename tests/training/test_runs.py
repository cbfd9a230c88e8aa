import json
import shutil
from importlib.metadata import packages_distributions, version

import pytest
from rcrc_kit import CARTPOLE, contents, register_toy, tiny

import rcrc_keras as rc

CONFIG = tiny(**CARTPOLE)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return rc.train(CONFIG, tmp_path_factory.mktemp("runs") / "première course [1]", 1, progress=False)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "ma course à moi")


def assert_refused(config, folder, message):
    before = contents(folder)
    with pytest.raises(rc.InputError, match=message):
        rc.train(config, folder)
    assert contents(folder) == before


def test_a_finished_run_is_returned_untouched(folder):
    before = contents(folder)
    assert sorted(before) == ["agent.keras", "checkpoint.npz", "curve.png", "history.csv", "manifest.json"]
    run = rc.train(CONFIG, str(folder))
    assert contents(folder) == before
    assert run.config == CONFIG
    assert {"generation", "frames", "seconds", "best", "mean"} <= set(run.history)


def test_changed_settings_are_named(folder):
    changed = CONFIG.replace(sigma=0.5, seed=1, generations=9)
    assert_refused(changed, folder, "seed was 0 and is now 1; sigma was 0.1 and is now 0.5. ")
    assert_refused(CONFIG.replace(generations=2), folder, "already has 3 generations")


@pytest.mark.parametrize(
    ("name", "message"),
    [("thesis.txt", r"other files \(thesis.txt\)"), ("manifest.json", "not a run folder")],
)
def test_someone_elses_folder_is_refused(tmp_path, name, message):
    (tmp_path / name).write_text('{"format": "theirs"}')
    assert_refused(CONFIG, tmp_path, message)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    with pytest.raises(rc.InputError, match="is a file"):
        rc.train(CONFIG, tmp_path / name)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"validation", b"Validation"),
        lambda data: data.replace(b"PK\x01\x02-\x03-\x00\x00", b"PK\x01\x02-\x03-\x00\x01"),
    ],
    ids=["empty", "truncated", "content", "header"],
)
def test_a_damaged_checkpoint_is_refused(folder, damage):
    path = folder / "checkpoint.npz"
    path.write_bytes(damage(path.read_bytes()))
    assert_refused(CONFIG.replace(generations=4), folder, "checkpoint.npz is damaged")


def test_results_with_no_checkpoint_are_not_overwritten(folder):
    (folder / "checkpoint.npz").unlink()
    assert_refused(CONFIG.replace(generations=4), folder, "no checkpoint.npz")


def test_a_run_of_a_later_format_is_refused(folder):
    (folder / "manifest.json").write_text(json.dumps(rc.Run(folder).manifest | {"format_version": 99}))
    assert_refused(CONFIG, folder, "later rcrc-keras")


def test_the_checkpoint_restores_a_lost_history_and_agent(finished, folder):
    (folder / "history.csv").write_text("")
    assert_refused(CONFIG.replace(generations=4), folder, "history.csv is damaged. Delete it")
    (folder / "history.csv").unlink()
    (folder / "agent.keras").rename(folder / ".partial-agent.keras")
    run = rc.train(CONFIG, folder, 1, progress=False)
    assert run.history.equals(finished.history)
    assert (run.agent.readout == finished.agent.readout).all()
    assert contents(folder).keys() == contents(finished.folder).keys()


def test_two_runs_cannot_share_a_folder(folder):
    with rc.Run(folder).claimed(CONFIG):
        assert_refused(CONFIG.replace(generations=4), folder, "Another process is training")


def test_a_nan_reward_stops_the_run(tmp_path, monkeypatch):
    config = tiny(env=register_toy(monkeypatch, reward=float("nan")))
    with pytest.raises(rc.InputError, match="gave a reward that is NaN"):
        rc.train(config, tmp_path, 1, progress=False)
    assert rc.Run(tmp_path).manifest["chosen"] is None


def test_the_manifest_names_the_physics_engine(finished):
    (engine,) = set(packages_distributions()["Box2D"])
    assert finished.manifest["computed_with"][0]["versions"][engine.lower()] == version(engine)
