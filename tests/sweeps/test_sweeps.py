import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rcrc_kit import CARTPOLE, assert_same_run, tiny
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

import rcrc_keras as rc
from rcrc_keras import cli, sweeps
from rcrc_keras.files import PARAMS
from rcrc_keras.sweeps import sweep
from rcrc_keras.sweeps.plan import plan_sweep
from rcrc_keras.sweeps.plot import curves_with_bands
from rcrc_keras.training.event_log import TAGS

BUDGET = {"generations": 2, "population": 4, "episodes": 1, "validate_every": 2, "validation_episodes": 2}
COMMON = CARTPOLE | BUDGET | {"model": "dense", "sparsity": 0.5, "reservoir": 8}


def folders(source, out=Path("nowhere")):
    return [folder for c in plan_sweep(source, {}) for folder in c.folders(out)]


def assert_events_equal_history(run):
    events = EventAccumulator(str(run.folder), purge_orphaned_data=False).Reload()
    assert sorted(events.Tags()["scalars"]) == sorted(TAGS.values())
    for column, tag in TAGS.items():
        expected = run.history.set_index("generation")[column].dropna().astype(np.float32)
        assert [(event.step, event.value) for event in events.Scalars(tag)] == list(expected.items())


def test_a_sweep_grows_without_training_anything_twice(tmp_path):
    first = sweep(COMMON | {"seeds": [0], "variants": {"old name": {}}}, tmp_path, 1, progress=False)
    kept = first.runs["old name", 0].folder / "checkpoint.npz"
    written = kept.stat().st_mtime_ns
    grown = sweep(COMMON, tmp_path, 1, progress=False, seeds=[0, 1], grid={"sigma": ["1e-1", 2]})
    assert grown.runs["sigma=0.1", 0].folder == kept.parent
    assert kept.stat().st_mtime_ns == written

    alone = rc.train(rc.Config(**COMMON, sigma=2, seed=1), tmp_path / "alone", 1, progress=False)
    assert_same_run(grown.runs["sigma=2.0", 1], alone)
    results = pd.read_csv(tmp_path / "results.csv")
    assert len(results) == 8
    assert results.query("sigma == 2 and seed == 1")["mean"].tolist() == alone.history["mean"].tolist()
    scores = results.query("sigma == 2").validation.dropna()
    row = pd.read_csv(tmp_path / "summary.csv").set_index("sigma").loc[2]
    assert row.validation == scores.mean()
    assert (row.ci95_low, row.ci95_high) == pytest.approx(stats.ttest_1samp(scores, 0).confidence_interval())
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_resumes_when_generations_rise_and_logs_every_step_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sweeps, "save_figure", lambda *_: None)
    file, out = tmp_path / "sweep.yaml", tmp_path / "out"
    file.write_text("".join(f"{key}: {value}\n" for key, value in COMMON.items()) + "seeds: [3]")
    command = ["sweep", str(file), "--out", str(out), "--workers", "1"]
    for options in ([], ["--set", "generations=4", "--tensorboard"]):
        result = CliRunner().invoke(cli.app, [*command, *options], catch_exceptions=False)
        assert "Wrote results.csv" in result.stdout
    (folder,) = out.glob("*/seed-*")
    assert pd.read_csv(out / "results.csv").generation.tolist() == [1, 2, 3, 4]
    assert_events_equal_history(rc.Run(folder))


@pytest.mark.parametrize("left", [0, 0.7, 1], ids=["empty", "cut", "whole"])
def test_tensorboard_events_are_mended_and_continued(left, tmp_path):
    config = tiny(**COMMON)
    rc.train(config, tmp_path, 1, progress=False)
    assert not list(tmp_path.glob("*tfevents*"))
    assert_events_equal_history(rc.train(config, tmp_path, 1, tensorboard=True))
    (events,) = tmp_path.glob("*tfevents*")
    before = events.read_bytes()
    events.write_bytes(before[: int(left * len(before))])
    run = rc.train(config.replace(generations=3), tmp_path, 1, progress=False, tensorboard=True)
    assert_events_equal_history(run)
    assert events.read_bytes().startswith(before)


def test_a_missing_tensorboard_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(rc.InputError, match="pip install tensorboard"):
        rc.train(tiny(), tmp_path / "run", tensorboard=True)
    with pytest.raises(rc.InputError, match="pip install tensorboard"):
        sweep(COMMON, tmp_path / "sweep", tensorboard=True, seeds=[0])
    assert not list(tmp_path.iterdir())


def test_distinct_settings_never_share_a_folder():
    names = ["a b", "a-b", "A/B", "../a", "速い", "遅い", "x" * 300, "x" * 301]
    variants = {name: {"generations": number} for number, name in enumerate(names, 1)}
    found = folders({"seeds": [0, 1], "variants": variants, "grid": {"sigma": [0.1, 0.1 + 1e-16]}})
    assert len({str(folder).lower() for folder in found}) == 32
    assert all(re.fullmatch(r"nowhere/\w[\w.=-]{,80}/seed-[01]", folder.as_posix()) for folder in found)


def test_a_folders_name_stays_the_same_between_releases():
    (folder,) = folders({"seeds": [7], "grid": {"sigma": np.array([0.5])}})
    assert folder.as_posix() == "nowhere/sigma=0.5-53d2686000e2/seed-7"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seeds": None}, "seeds must be a list"),
        ({"seeds": 5}, "seeds must be a list"),
        ({"seeds": [1, 2, 1.0]}, "lists 1 twice"),
        ({"seeds": [0, -1]}, "Bad setting seed"),
        ({"seed": 1}, "seeds from one list"),
        ({"gird": {}}, "Did you mean 'grid'"),
        ({"grid": [1]}, "grid must hold lines"),
        ({"grid": {"sigam": [1]}}, "Did you mean 'sigma'"),
        ({"grid": {"sigma": 1}}, "sigma in the grid must be a list"),
        ({"grid": {"sigma": [1, -1]}}, "In 'sigma=-1': Bad setting sigma"),
        ({"grid": {"sigma": ["1e-3", 0.001]}}, "have the same settings"),
        ({"grid": {"model": ["dense"]}}, "model is in the grid"),
        ({"variants": {False: {}}}, "in quotes"),
        ({"variants": {"a": {}, "b": {"env": "Nowhere-v0"}}}, "In 'b, seed 0': .*Nowhere"),
        ({"variants": {"a": {}, "b": {"components": 99}}}, "In 'b, seed 0': components is 99"),
        ({"variants": {"a": {}, "b": {"model": "dense_esn", "sparsity": 0.999}}}, "In 'b, seed 0': sparsity"),
        ({"seeds": range(10**30)}, "over 1,000 values"),
        ({"grid": dict.fromkeys(["sigma", "ridge", "damping"], range(1, 1001))}, "1,000,000,000 runs"),
        ({"grid": {"step_size": [0.1, 0.2]}}, "step_size"),
        ({"step_size": 0.1}, "would use step_size"),
        ({"grid": {"leak_rate": [0.1, 0.2]}}, "would use leak_rate"),
        ({"generations": 300_000}, "300,000 generations"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(changes, message, tmp_path):
    with pytest.raises(rc.InputError, match=message):
        sweep(COMMON | {"seeds": [0]} | changes, tmp_path / "out", 1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["results.csv", "sweep.json"])
def test_someone_elses_folder_is_refused(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(rc.InputError, match=name):
        sweep(COMMON, tmp_path, seeds=[0])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_bands_are_intervals_over_seeds_and_names_stay_text():
    name, scores = r"_a $\frac$", np.random.default_rng(0).normal(size=3)
    results = pd.DataFrame({"seed": range(3), "mean": scores, "validation": np.nan})
    summary = pd.DataFrame({"combination": [name], "uses_teacher": True, "seeds": 3, "validation": 0.0})
    figure = curves_with_bands(results.assign(combination=name, generation=1, frames=9), summary)
    figure.draw_without_rendering()
    band = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx(stats.ttest_1samp(scores, 0).confidence_interval())
    assert figure.legends[0].get_texts()[0].get_text() == f"{name} (with a teacher)"


def test_the_example_is_valid():
    assert len(set(folders(PARAMS / "sweep-example.yaml"))) == 12
