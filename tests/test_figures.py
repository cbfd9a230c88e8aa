import numpy as np
import pytest
from matplotlib.figure import Figure

import rcrc_keras as rc
from rcrc_keras import figures


def test_a_band_spans_the_seeds_and_one_that_ended_keeps_its_last_value():
    axes = Figure().subplots()
    figures.band(axes, [([0, 2, 4], [0, 2, 8]), ([1, 2], [3, 4])])
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), [[1, 2], [2, 3], [4, 6]])
    corners = set(map(tuple, axes.collections[0].get_paths()[0].vertices))
    assert corners == {(1, 1), (1, 3), (2, 2), (2, 4), (4, 4), (4, 8)}


def test_the_legend_is_clear_of_the_panels_and_shows_text_as_typed(tmp_path):
    figure = Figure(layout="constrained")
    for axes in figure.subplots(1, 2):
        axes.plot([0, 1], label=r"costs $\oops$")
    figures.legend_outside(figure)
    figures.save_figure(figure, tmp_path / "new", "curve")
    (legend,) = figure.legends
    assert len(legend.get_texts()) == 1
    assert not any(legend.get_window_extent().overlaps(axes.bbox) for axes in figure.axes)
    assert (tmp_path / "new/curve.png").read_bytes().startswith(b"\x89PNG")
    assert b"/Type3" not in (pdf := (tmp_path / "new/curve.pdf").read_bytes())
    assert pdf.startswith(b"%PDF")


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(rc.InputError, match=r"\.png, \.pdf or \.svg"):
        figures.write_figure(Figure(), tmp_path / "curve.doc")
