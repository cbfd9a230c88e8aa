import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from IPython.core.formatters import DisplayFormatter
from notebook_kit import PARAMETERS, write_notebook

import rcrc_keras
from rcrc_keras import notebook, provenance
from rcrc_keras.config import Config
from rcrc_keras.errors import InputError
from rcrc_keras.runner.record import read_record

RESULTS = Path("results")


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Returns a function that stands in for starting a kernel and running the parameters cells."""
    monkeypatch.chdir(tmp_path)

    def launch(injected=None):
        variables = {"In": []}

        def run(source):
            variables["In"].append(source)
            exec(source, variables)

        shell = SimpleNamespace(user_ns=variables, display_formatter=DisplayFormatter())
        monkeypatch.setattr(notebook, "get_ipython", lambda: shell)
        monkeypatch.setattr(notebook, "_drafts", set())
        run(PARAMETERS)
        if injected:
            run(f"# Parameters\n{injected}\n")
        return SimpleNamespace(run=run, variables=variables)

    return launch


def complete_once():
    notebook.start()
    (RESULTS / "table.csv").write_text("result")
    notebook.finish()


def test_bare_papermill_stops_at_a_misspelt_parameter(tmp_path):
    write_notebook(tmp_path / "a.ipynb")
    command = [sys.executable, "-m", "papermill", "a.ipynb", "b.ipynb", "-p", "sigam", "1"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert "Unknown parameter 'sigam'. Did you mean 'sigma'?" in result.stderr
    assert not (tmp_path / RESULTS).exists()


@pytest.mark.parametrize("written", ['"1e-3"', '"1.0e-3"', "0.001"])
def test_spellings_of_a_number_are_one_value(kernel, written):
    variables = kernel(f"sigma = {written}\nleak_rate = {written}").variables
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
    session.run("leak_rate = 'reused'\nscores: list = []")
    session.variables["In"].append("a cell with a syntax error")
    assert notebook.start(extra=Config.model_fields) == {"leak_rate": 0.5}


def test_a_folder_is_complete_only_between_finish_and_the_next_start(kernel):
    kernel()
    complete_once()
    assert read_record(RESULTS).status == "complete"
    kernel()
    notebook.start()
    assert read_record(RESULTS).status == "incomplete"


@pytest.mark.parametrize("injected", [None, "generations = 400\nsigma = 0.3"])
def test_other_parameters_leave_results_alone(kernel, injected):
    kernel("generations = 400")
    complete_once()
    kernel(injected)
    with pytest.raises(InputError, match=r"generations was 400 and is now 2|sigma was 0\.1 and is now 0\.3"):
        notebook.start()
    with pytest.raises(InputError, match="start"):
        notebook.finish()
    assert read_record(RESULTS).status == "complete"


def test_generations_may_grow(kernel):
    kernel()
    complete_once()
    kernel("generations = 3")
    notebook.start()
    assert read_record(RESULTS).parameters["generations"] == 3


def test_a_kernel_may_overwrite_its_own_draft(kernel):
    session = kernel()
    complete_once()
    session.run(PARAMETERS.replace("0.1", "0.2"))
    notebook.start()
    assert read_record(RESULTS).parameters["sigma"] == 0.2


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
    assert json.loads(text)["parameters"]["data"] == ".../mnist.npz"
    assert {"python", "gymnasium", "keras"} <= set(json.loads(text)["versions"])


def test_the_recorded_version_is_the_running_codes_not_the_installers(monkeypatch):
    monkeypatch.setattr(provenance, "version", lambda _: "0.0.1")
    assert provenance.versions()["rcrc-keras"] == rcrc_keras.__version__
