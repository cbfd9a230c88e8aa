"""The notebooks that are stored with their outputs. Each lesson asserts that it agrees with the package."""

import re

import nbformat
import pytest

from rcrc_keras import files
from rcrc_keras.runner.kernel import execute

TINY = {
    "1_rcrc": {"generations": 2, "frames": 60, "population": 8},
    "2_helm": {"per_cell": 30, "nodes": 200},
    "3_your_environment": {"out": "lesson", "frames": 1000, "seeds": 1},
}
STORED = [files.NOTEBOOKS / "tour.ipynb", *sorted(files.NOTEBOOKS.glob("lessons/*.ipynb"))]


def outputs_of(path):
    return [output for cell in nbformat.read(path, as_version=4).cells for output in cell.get("outputs", [])]


def complaints(outputs):
    return [each for each in outputs if each.output_type == "error" or each.get("name") == "stderr"]


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_it_is_stored_after_one_clean_run(path):
    cells, outputs = nbformat.read(path, as_version=4).cells, outputs_of(path)
    counts = [cell.execution_count for cell in cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert complaints(outputs) == []
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
    assert not any(re.search(r"\s/\w+/", output.get("text", "")) for output in outputs)  # a machine's path


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, id=path.stem, marks=pytest.mark.xdist_group(path.stem)) for path in STORED[1:]],
)
def test_a_lesson_runs_at_a_tiny_size(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert execute(path, tmp_path / "executed.ipynb", TINY[path.stem]) is None
    outputs = outputs_of(tmp_path / "executed.ipynb")
    assert complaints(outputs) == []
    assert "differ" in "".join(output.get("text", "") for output in outputs)
