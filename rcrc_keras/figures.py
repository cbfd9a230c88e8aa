"""What our figures share: their look, a band over seeds, a legend clear of the data, and their files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from rcrc_keras.errors import InputError
from rcrc_keras.files import replacing

# Okabe and Ito's, which stay apart for colour-blind readers, and two more.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999", "#661100")
# With no date, the same figure gives the same bytes.
_METADATA: dict[str, dict] = {".png": {}, ".pdf": {"CreationDate": None}, ".svg": {"Date": None}}
_SAVING: Any = {"pdf.fonttype": 42, "svg.hashsalt": "rcrc"}  # publishers refuse the default, Type 3 fonts


def tidy(*panels: Axes) -> None:
    """A light grid behind the data, and no frame above or to the right."""
    for axes in panels:
        axes.grid(color="0.9", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)


def band(axes: Axes, curves: Sequence[tuple[ArrayLike, ArrayLike]], **line: Any) -> None:
    """The mean of several seeds' (x, y) curves, and their range. One that has ended keeps its last value."""
    pairs = [(np.asarray(x, float), np.asarray(y, float)) for x, y in curves]
    grid = np.unique(np.concatenate([x for x, _ in pairs]))
    grid = grid[grid >= max(x[0] for x, _ in pairs)]
    values = np.array([np.interp(grid, x, y) for x, y in pairs])
    line.setdefault("marker", "o" if len(grid) == 1 else "")
    (mean,) = axes.plot(grid, values.mean(axis=0), **line)
    if len(pairs) > 1:
        axes.fill_between(
            grid, values.min(axis=0), values.max(axis=0), color=mean.get_color(), alpha=0.2, lw=0
        )


def legend_outside(figure: Figure, loc: Any = "outside right upper", **options: Any) -> None:
    """One legend for all panels, in place of their own. The figure needs the constrained layout."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        if own := axes.get_legend():
            own.remove()
    legend = figure.legend(entries.values(), list(entries), loc=loc, frameon=False, **options)
    for text in legend.get_texts():
        text.set_parse_math(False)


def checked_path(path: str | Path) -> Path:
    if (path := Path(path)).suffix.lower() not in _METADATA or path.is_dir():
        raise InputError(f"A figure needs a file name that ends in .png, .pdf or .svg, got {path.name!r}.")
    return path


def write_figure(figure: Figure, path: str | Path, dpi: int = 150) -> None:
    """As PNG, PDF or SVG, by the name's ending."""
    path = checked_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial, mpl.rc_context(_SAVING):
        figure.savefig(partial, dpi=dpi, metadata=_METADATA[path.suffix.lower()])


def save_figure(figure: Figure, out: str | Path, name: str) -> None:
    """Write NAME.png, and NAME.pdf for a paper."""
    for suffix in ("png", "pdf"):
        write_figure(figure, Path(out, f"{name}.{suffix}"))
