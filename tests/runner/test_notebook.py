import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from notebook_kit import PARAMETERS, write_notebook
from traitlets.config import Config as ShellConfig

import rcrc_keras
from rcrc_keras import notebook, provenance
from rcrc_keras.config import Config
from rcrc_keras.errors import InputError
from rcrc_keras.runner.record import EARLIER, read_record

RESULTS = Path("results")


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Returns a function that starts a shell and runs the parameters cells in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it

    def launch(injected=None):
        InteractiveShell.clear_instance()
        shell = InteractiveShell.instance(config=ShellConfig(HistoryManager={"enabled": False}))
        shell.run = partial(shell.run_cell, store_history=True)
        shell.run(PARAMETERS)
        if injected:
            shell.run(f"# Parameters\n{injected}\n")
        return shell

    yield launch
    InteractiveShell.clear_instance()


def complete_once(name="table.csv"):
    notebook.start()
    (RESULTS / name).write_text("result")
    notebook.finish()


def test_bare_papermill_stops_at_a_misspelt_parameter(tmp_path):
    write_notebook(tmp_path / "a.ipynb")
    command = [sys.executable, "-m", "papermill", "a.ipynb", "b.ipynb", "-p", "sigam", "1"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert "Unknown parameter 'sigam'. Did you mean 'sigma'?" in result.stderr
    assert not (tmp_path / RESULTS).exists()
    cells = json.loads((tmp_path / "b.ipynb").read_text())["cells"]
    (error,) = (output for cell in cells for output in cell.get("outputs", []))
    assert "".join(error["traceback"]).count("\n") <= 2
    assert "Did you mean" in error["traceback"][-1]


@pytest.mark.parametrize("written", ['"1e-3"', '"1.0e-3"', "0.001"])
def test_spellings_of_a_number_are_one_value(kernel, written):
    variables = kernel(f"sigma = {written}\nleak_rate = {written}").user_ns
    assert notebook.start(extra=Config.model_fields) == {"leak_rate": 0.001}
    assert variables["sigma"] == read_record(RESULTS).parameters["sigma"] == 0.001


def test_training_settings_can_be_extra_keys(kernel):
    kernel('env = "ALE/Pong-v5"\nkernels = [4, 4, 4]\nmax_steps = "1e3"')
    settings = notebook.start(extra=Config.model_fields)
    assert settings == {"env": "ALE/Pong-v5", "kernels": (4, 4, 4), "max_steps": 1000}
    assert read_record(RESULTS).parameters["env"] == "ALE/Pong-v5"


@pytest.mark.parametrize("value", ["2.5", "True"])
def test_a_value_of_the_wrong_type_is_named(kernel, value):
    kernel(f"generations = {value}")
    with pytest.raises(InputError, match=f"generations.*got {value}"):
        notebook.start()


def test_running_cells_again_is_harmless(kernel):
    session = kernel("leak_rate = 0.5")
    notebook.start(extra=Config.model_fields)
    session.run("scores: list = []")
    session.run("a cell with a syntax error")
    assert notebook.start(extra=Config.model_fields) == {"leak_rate": 0.5}


def test_a_folder_is_complete_only_between_finish_and_the_next_start(kernel):
    kernel()
    complete_once()
    assert read_record(RESULTS).status == "complete"
    kernel()
    notebook.start()
    assert read_record(RESULTS).status == "incomplete"


@pytest.mark.parametrize("injected", [None, "generations = 400\nsigma = 0.3"])
def test_other_parameters_set_results_aside_and_the_first_bring_them_back(kernel, injected):
    kernel("generations = 400")
    complete_once("first.csv")
    (RESULTS / "run").mkdir()
    kernel(injected)
    complete_once("second.csv")
    assert read_record(RESULTS).files == ["second.csv"]
    (kept,) = RESULTS.glob(f"{EARLIER}/*/first.csv")
    assert read_record(kept.parent).parameters["generations"] == 400
    assert (RESULTS / "run").is_dir()

    kernel("generations = 400")
    notebook.start()
    assert [path.name for path in RESULTS.glob("*.csv")] == ["first.csv"]


def test_another_file_of_the_same_name_is_another_parameter(kernel, tmp_path):
    for folder in ("a", "b"):
        kernel(f"data = {str(tmp_path / folder / 'agent.keras')!r}")
        complete_once(f"{folder}.csv")
    assert read_record(RESULTS).files == ["b.csv"]


def test_in_jupyterlabs_folder_results_go_to_the_project_and_follow_edits(kernel, tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    session = kernel()
    notebook.start()
    assert session.user_ns["out"] == str(tmp_path / RESULTS)
    session.run(PARAMETERS.replace("0.1", "'2e-1'"))
    assert (session.user_ns["out"], session.user_ns["sigma"]) == (str(tmp_path / RESULTS), 0.2)
    notebook.finish()
    assert read_record(tmp_path / RESULTS).parameters["sigma"] == 0.2
    assert list(Path.cwd().iterdir()) == []


def test_a_bad_edit_is_named_at_once_and_cannot_be_finished(kernel, capsys):
    session = kernel()
    notebook.start()
    session.run(PARAMETERS.replace("0.1", "'wide'"))
    (line,) = capsys.readouterr().err.strip().splitlines()
    assert "Parameter sigma" in line
    with pytest.raises(InputError, match="start"):
        notebook.finish()


@pytest.mark.parametrize("name", ["thesis.tex", "experiment.json"])
def test_someone_elses_files_are_refused(kernel, name):
    RESULTS.mkdir()
    (RESULTS / name).write_text("{}")
    kernel()
    with pytest.raises(InputError, match=name):
        notebook.start()
    assert [path.read_text() for path in RESULTS.iterdir()] == ["{}"]


def test_the_record_has_versions_and_no_machine_paths(kernel, tmp_path):
    kernel(f"data = {str(tmp_path / 'mnist.npz')!r}\nout = {str(tmp_path / RESULTS)!r}")
    complete_once()
    text = (RESULTS / "experiment.json").read_text()
    assert tmp_path.name not in text
    assert json.loads(text)["parameters"]["data"].startswith(".../mnist.npz ")
    assert {"python", "gymnasium", "keras"} <= set(json.loads(text)["versions"])


def test_the_recorded_version_is_the_running_codes_not_the_installers(monkeypatch):
    monkeypatch.setattr(provenance, "version", lambda _: "0.0.1")
    assert provenance.versions()["rcrc-keras"] == rcrc_keras.__version__
