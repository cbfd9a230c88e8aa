"""The notebooks that ship with the project."""

from contextlib import chdir

import nbformat
import pytest
from rcrc_kit import tiny

from rcrc_keras import Run, files
from rcrc_keras.reproduce import EXECUTED, SIZES, _plan, experiment_names, reproduce
from rcrc_keras.runner.kernel import execute
from rcrc_keras.runner.record import read_record

each_notebook = pytest.mark.parametrize("name", experiment_names())


def test_every_sized_parameter_file_has_a_notebook():
    named = {path.name.split(".")[0] for size in SIZES for path in files.PARAMS.glob(f"*.{size}.yaml")}
    assert named
    assert named == set(experiment_names())


@each_notebook
def test_stored_notebook_is_clean(name):
    stored = nbformat.read(files.NOTEBOOKS / f"{name}.ipynb", as_version=4)
    code = [cell for cell in stored.cells if cell.cell_type == "code"]
    assert (stored.metadata.kernelspec.name, stored.metadata.kernelspec.language) == ("python3", "python")
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in code) == 1
    assert any(cell.outputs for cell in code) == (name == "tour")


@each_notebook
@pytest.mark.parametrize("size", SIZES)
def test_parameter_file_suits_its_notebook(name, size, tmp_path):
    assert list(_plan([name], size, tmp_path, {})) == [name]


@each_notebook
def test_nothing_is_derived_from_the_parameters_where_an_edit_would_not_reach_it(name):
    """After an edit, people run the cell that does the work, and not the one with the imports."""
    cells = nbformat.read(files.NOTEBOOKS / f"{name}.ipynb", as_version=4).cells
    (opening,) = (cell.source for cell in cells if "notebook.start(" in cell.source)
    assert "notebook.start(" in opening.splitlines()[-1]


@pytest.mark.xdist_group("train")
def test_in_jupyterlab_an_edit_trains_a_new_agent_under_the_projects_outputs(tmp_path):
    stored = nbformat.read(files.NOTEBOOKS / "train.ipynb", as_version=4)
    parameters, opening, training = [cell.source for cell in stored.cells if cell.cell_type == "code"][:3]

    def edited(seed):
        changes = tiny(env="CartPole-v1", seed=seed, generations=1).model_dump(exclude_defaults=True)
        return f"{parameters}\n{changes = }\nrecipe, test_episodes, workers = 'paper', 1, 1"

    sources = (edited(1), opening, training, edited(2), training)
    stored.cells = [nbformat.v4.new_code_cell(source) for source in sources]
    (tmp_path / "notebooks").mkdir()
    nbformat.write(stored, tmp_path / "edited.ipynb")
    with chdir(tmp_path / "notebooks"):
        assert execute(tmp_path / "edited.ipynb", tmp_path / EXECUTED, {}) is None
    runs = [Run(agent.parent) for agent in tmp_path.glob("outputs/runs/train/*/agent.keras")]
    assert sorted(run.config.seed for run in runs) == [1, 2]
    assert list((tmp_path / "notebooks").iterdir()) == []


# A group each, so that they fill whichever test process is free.
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in experiment_names()]
)
def test_notebook_completes_at_its_tiny_size(name, tmp_path, capfd):
    reproduce([name], size="tiny", out=tmp_path)
    record = read_record(tmp_path / "tiny" / name)
    assert record.status == "complete", record.reason
    assert "Warning" not in capfd.readouterr().err

    cells = nbformat.read(tmp_path / "tiny" / name / EXECUTED, as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    for shown in (output.data for output in outputs if "data" in output):
        assert "image/png" in shown or not shown.get("text/plain", "").startswith("<Figure")
