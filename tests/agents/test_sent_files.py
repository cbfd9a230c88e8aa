"""Agents, estimators and folders from others: no code runs, no other file changes, no size is trusted."""

import io
import json
import os
import shutil
import sys
import tracemalloc
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_STORED, ZipFile

import h5py
import numpy as np
import pytest

import rcrc_keras as rc
from rcrc_keras.experiments.rcrc import driving
from rcrc_keras.runner.record import check_folder

FIXTURES = Path(__file__).parents[1] / "fixtures"
WEIGHTS = "model.weights.h5"
KERAS_FILES = {
    "agent": ("run-format-1/agent.keras", "controller/vars/0", lambda path: rc.load_agent(path)),
    "estimator": (
        "estimator-format-1/HELMClassifier.keras",
        "layers/dense/vars/0",
        lambda path: rc.HELMClassifier.load(path),
    ),
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "run-format-1", tmp_path / "reçu d'un ami")


@pytest.fixture
def mine(tmp_path):
    """A file of the recipient's, which must stay as it is."""
    (tmp_path / "mine").write_text("my thesis")
    yield tmp_path / "mine"
    assert (tmp_path / "mine").read_text() == "my thesis"


def resume(folder):
    return rc.train(rc.Run(folder).config.replace(generations=3), folder, 1, progress=False)


def assert_refused(message, function, *arguments):
    rc.Agent, rc.HELMClassifier, rc.train  # noqa: B018 (so that imports are not measured)
    tracemalloc.start()
    try:
        with pytest.raises(rc.InputError, match=message):
            function(*arguments)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def rewrite(path, name, change, compression=ZIP_STORED):
    with ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members.get(name))
    with ZipFile(path, "w", compression) as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def edit_json(path, name, edit):
    def change(data):
        edit(parsed := json.loads(data))
        return json.dumps(parsed)

    rewrite(path, name, change)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def header(shape, descr="<f8"):
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), fields)
    return file.getvalue()


def virtual(file, name, shape, other):
    layout = h5py.VirtualLayout(shape, "f4")
    layout[:] = h5py.VirtualSource(other, name, shape)
    file.create_virtual_dataset(name, layout)


DATASETS = {
    "link": lambda file, name, shape, other: file.update({name: h5py.ExternalLink(other, name)}),
    "storage": lambda file, name, shape, other: file.create_dataset(
        name, shape, "f4", external=[(other, 0, h5py.h5f.UNLIMITED)]
    ),
    "virtual": virtual,
    "filter": lambda file, name, shape, _: file.create_dataset(name, data=np.ones(shape), compression="gzip"),
    "huge": lambda file, name, *_: file.create_dataset(name, (10**6, 10**6), "f4"),
    "large": lambda file, name, *_: file.create_dataset(name, (10**4, 10**3), "f4"),
    "shape": lambda file, name, *_: file.create_dataset(name, data=np.ones((2, 2))),
    "nan": lambda file, name, shape, _: file.create_dataset(name, data=np.full(shape, np.nan)),
}


@pytest.mark.parametrize("kind", KERAS_FILES)
class TestKerasFiles:
    @pytest.fixture
    def path(self, kind, tmp_path):
        return Path(shutil.copy(FIXTURES / KERAS_FILES[kind][0], tmp_path))

    @pytest.mark.parametrize("trick", DATASETS)
    def test_weights_must_be_plain_numbers_in_the_file(self, kind, path, trick):
        _, name, load = KERAS_FILES[kind]

        def change(data):
            (other := path.with_name("other.h5")).write_bytes(data)
            with h5py.File(buffer := io.BytesIO(data), "r+") as file:
                DATASETS[trick](file, name, file.pop(name).shape, str(other))
            return buffer.getvalue()

        rewrite(path, WEIGHTS, change)
        assert_refused("not plain numbers|lacks|could not be loaded|do not fit|NaN", load, path)

    def test_zipping_again_is_allowed_but_a_bomb_is_not(self, kind, path):
        load = KERAS_FILES[kind][2]
        rewrite(path, WEIGHTS, bytes, ZIP_DEFLATED)
        load(path)
        rewrite(path, WEIGHTS, bytes, ZIP_BZIP2)
        assert_refused("unusual compression", load, path)
        rewrite(path, WEIGHTS, lambda data: data + bytes(30_000_000), ZIP_DEFLATED)
        assert_refused("too large", load, path)

    def test_a_pipe_is_not_waited_for(self, kind, path):
        path.unlink()
        os.mkfifo(path)
        assert_refused("not a.* file", KERAS_FILES[kind][2], path)


@pytest.mark.parametrize(
    "change",
    [
        {"observation_shape": [10**9], "white": None},
        {"observation_shape": [96, 96, 10**9]},
        {"parts": [{"path": [], "counts": [10**12], "starts": [0]}]},
        {"actions": {"shape": [], "counts": [10**9], "starts": [0]}},
    ],
)
def test_an_agent_cannot_claim_a_huge_interface(folder, change):
    def edit(description):
        config = description["config"]
        config["interface"] = json.dumps(json.loads(config["interface"]) | change)

    edit_json(folder / "agent.keras", "config.json", edit)
    assert_refused("too large", rc.load_agent, folder)


@pytest.mark.parametrize(
    ("member", "edit", "message"),
    [
        (
            "config.json",
            lambda model: model["config"]["layers"][2].update(class_name="Lambda"),
            "no estimator",
        ),
        (
            "config.json",
            lambda model: model["config"]["layers"][2]["config"].update(activation={"module": "this"}),
            "no estimator",
        ),
        ("estimator.json", lambda description: description["classes"].pop(), "classes .* do not fit"),
        ("estimator.json", lambda description: description["settings"].update(nodes=10**9), "nodes"),
    ],
)
def test_an_estimator_holds_only_what_fitting_makes(tmp_path, member, edit, message):
    path = shutil.copy(FIXTURES / KERAS_FILES["estimator"][0], tmp_path)
    edit_json(path, member, edit)
    assert_refused(message, rc.HELMClassifier.load, path)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("chosen", header((10**6, 10**6)), "claims more"),
        ("chosen", header((10**8,)), "claims more"),
        ("search.cma.injected", header((10**12, 0)), "claims more"),
        ("search.cma.injected", header((10**12,), "S0"), "claims more"),
        ("chosen", npy(np.array([Path()])), "allow_pickle"),
        ("chosen", npy(np.full((17, 3), np.nan)), "NaN"),
        ("search.basis", npy(np.array(["text"])), "other than numbers"),
        ("hardest", npy(np.array([-1])), "not seeds"),
        ("facts", npy(np.bytes_('{"fingerprint": [], "history": 3}')), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_checkpoint_holds_only_numbers_that_are_there(folder, name, data, message):
    rewrite(folder / "checkpoint.npz", f"{name}.npy", lambda _: data)
    assert_refused(message, resume, folder)


def test_a_compressed_checkpoint_is_not_unpacked(folder):
    rewrite(folder / "checkpoint.npz", "extra.npy", lambda _: npy(np.zeros(4_000_000)), ZIP_DEFLATED)
    assert_refused("compressed", resume, folder)


def test_resuming_imports_no_module_that_the_folder_names(folder, monkeypatch):
    manifest = rc.Run(folder).manifest
    manifest["settings"]["env"] = "sent_along:CarRacing-v3"
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "sent_along.py").touch()
    monkeypatch.syspath_prepend(folder)
    assert_refused("import it first", resume, folder)
    assert_refused("env was 'sent_along", rc.train, rc.Run(FIXTURES / "run-format-1").config, folder)
    assert "sent_along" not in sys.modules


def test_links_do_not_lead_writes_out_of_the_folder(folder, mine):
    for name in ("manifest.json", "checkpoint.npz", "history.csv", "agent.keras"):
        (folder / f".partial-{name}").symlink_to(mine)
    (folder / "agent.keras").unlink()
    (folder / "agent.keras").symlink_to(mine)
    (folder / ".lock").symlink_to(mine)
    assert_refused(r"\.lock is not an ordinary file", resume, folder)
    (folder / ".lock").unlink()
    (folder / ".lock").write_text("1 the sender's computer")
    assert len(resume(folder).history) == 3


def test_papermill_is_not_led_out_of_an_experiments_folder(tmp_path, mine):
    folder = shutil.copytree(FIXTURES / "experiment-format-1", tmp_path / "sent")
    (folder / "executed.ipynb").symlink_to(mine)
    assert_refused("executed.ipynb is a link", check_folder, folder)


@pytest.mark.parametrize("name", ["manifest.json", "checkpoint.npz", "history.csv"])
def test_an_endless_file_is_not_read(folder, name):
    os.truncate(folder / name, 2**33)  # a hole, which takes no room
    assert_refused(f"{name} is too large", resume, folder)
    (folder / name).unlink()
    os.mkfifo(folder / name)
    assert_refused(f"{name} is not an ordinary file", resume, folder)


@pytest.mark.parametrize("change", [{"computed_with": 1}, {"chosen": "yes"}, {"format_version": None}])
def test_a_damaged_manifest_is_named(folder, change):
    (folder / "manifest.json").write_text(json.dumps(rc.Run(folder).manifest | change))
    assert_refused("manifest.json is missing, damaged", resume, folder)


def test_a_history_that_a_spreadsheet_saved_with_semicolons_is_named(folder):
    rc.Run(folder).history.to_csv(folder / "history.csv", sep=";", index=False)
    assert_refused("history.csv is damaged. Delete it", resume, folder)


@pytest.mark.parametrize(
    ("search", "name"),
    [
        ("components", "chosen"),
        ("components", "search.basis"),
        ("components", "search.cma.strategy.tell"),
        ("gradient", "search.critic"),
        ("gradient", "search.updates"),
        ("imitate", "search.teacher"),
    ],
)
def test_a_checkpoints_arrays_must_fit_its_run(tmp_path, search, name):
    folder = shutil.copytree(FIXTURES / f"run-format-1-{search}", tmp_path / "run")
    rewrite(folder / "checkpoint.npz", f"{name}.npy", lambda _: npy(np.ones((7, 4))))
    assert_refused("does not fit its run", resume, folder)


def test_a_damaged_test_record_is_made_again(tmp_path):
    run = rc.Run(shutil.copytree(FIXTURES / "run-format-1-components", tmp_path / "run"))
    os.truncate(run.folder / "test.json", 50)
    assert driving.tested(run, 2, 1)["scores"] == [14, 15]
