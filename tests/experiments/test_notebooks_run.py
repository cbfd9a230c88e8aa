"""The notebooks that ship with the project."""

import nbformat
import pytest

from rcrc_keras import files
from rcrc_keras.reproduce import EXECUTED, SIZES, _plan, experiment_names, reproduce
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
    assert not any(cell.outputs for cell in code)


@each_notebook
@pytest.mark.parametrize("size", SIZES)
def test_parameter_file_suits_its_notebook(name, size, tmp_path):
    assert [job.name for job in _plan([name], size, tmp_path, {})] == [name]


# A group each, so that they fill whichever test process is free.
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in experiment_names()]
)
def test_notebook_completes_at_its_tiny_size(name, tmp_path):
    reproduce([name], size="tiny", out=tmp_path)
    record = read_record(tmp_path / "tiny" / name)
    assert record.status == "complete", record.reason

    cells = nbformat.read(tmp_path / "tiny" / name / EXECUTED, as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    for shown in (output.data for output in outputs if "data" in output):
        assert "image/png" in shown or not shown.get("text/plain", "").startswith("<Figure")
