import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from rcrc_kit import CARTPOLE, tiny, trained
from typer.testing import CliRunner

import rcrc_keras as rc
from rcrc_keras import cli

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    plans = [(0.1, 0), (0.1, 1), (0.1, 2), (2.0, 0)]
    return [
        trained(tiny(**CARTPOLE, sigma=sigma, seed=seed), folder / f"{sigma}-{seed}") for sigma, seed in plans
    ]


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_seeds_share_a_band_and_other_settings_get_their_own_curve(runs):
    figure = rc.plot(runs, x="generation", y="mean")
    (axes,), seeds = figure.axes, np.array([run.history["mean"] for run in runs[:3]])
    banded, lone, solved = axes.lines
    np.testing.assert_allclose(banded.get_ydata(), seeds.mean(axis=0))
    np.testing.assert_allclose(lone.get_xydata(), runs[3].history[["generation", "mean"]])
    (band,) = axes.collections
    assert set(band.get_paths()[0].vertices[:, 1]) == {*seeds.min(axis=0), *seeds.max(axis=0)}
    assert solved.get_ydata() == [475, 475]
    assert legend_of(figure)[:2] == ["sigma=0.1 (mean and range of 3 runs)", "sigma=2.0"]


def test_your_names_stay_as_typed_and_each_environment_gets_a_panel(runs, tmp_path):
    swing = trained(tiny(env="Pendulum-v1"), tmp_path / "swing")
    figure = rc.plot({"_$x^$": [runs[0], swing.folder], "b": runs[3]}, tmp_path / "both.png")
    assert [axes.get_title() for axes in figure.axes] == ["CartPole-v1", "Pendulum-v1"]
    assert [name.strip("\u200b") for name in legend_of(figure)[:2]] == ["_$x^$", "b"]


def test_the_command_draws_a_sweep_and_old_runs_in_each_format(tmp_path):
    folders = [str(FIXTURES / name) for name in ("sweep-format-1", "run-format-1-imitate")]
    for name in ("a.png", "a.pdf", "a.svg"):
        assert CliRunner().invoke(cli.app, ["plot", *folders, "--out", str(tmp_path / name)]).exit_code == 0
    assert Image.open(tmp_path / "a.png").format == "PNG"
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert "recipe=imitate, with a teacher" in legend_of(rc.plot(folders))


def test_a_run_folder_gets_its_curve_and_a_new_one_when_it_goes_on(runs, tmp_path):
    folder = shutil.copytree(runs[0].folder, tmp_path / "run")
    first = np.array(Image.open(folder / "curve.png"))
    trained(runs[0].config.replace(generations=5), folder)
    assert (np.array(Image.open(folder / "curve.png")) != first).any()


def test_what_cannot_be_drawn_is_named(runs, tmp_path):
    for arguments, message in [
        ([tmp_path], "holds no run"),
        ([[]], "got 0"),
        ([runs, "a.jpg"], r"\.png, \.pdf or \.svg"),
        ([runs, None, "frame"], "Did you mean 'frames'"),
        ([runs, None, "frames", "meen"], "Unknown column 'meen'"),
        ([7], "got a int"),
    ]:
        with pytest.raises(rc.InputError, match=message):
            rc.plot(*arguments)
