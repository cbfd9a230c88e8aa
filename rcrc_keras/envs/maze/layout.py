"""Maze layouts: reading them, checking them and making random ones."""

import json
from pathlib import Path

import numpy as np
from scipy import ndimage

from rcrc_keras.errors import InputError
from rcrc_keras.files import checked_file
from rcrc_keras.seeds import stream

FLOOR, WALL, GOAL = ".", "#", "G"
MAX_SIDE = 100
_MAX_TEXT = 100_000
# Its shortest-path actions have the class counts of the H-ELM paper's Figure 3.
PAPER_LAYOUT = "......\n......\n.####.\n..G.#.\n......\n......"


def read_layout(layout: str | Path) -> np.ndarray:
    """The checked grid of characters, from text or from a file."""
    if not isinstance(layout, str | Path):
        raise InputError(f"layout must be text or a path, got {type(layout).__name__}.")
    if isinstance(layout, str) and not _names_a_file(layout):
        return _parse(layout, "The layout")
    try:
        data = checked_file(Path(layout), _MAX_TEXT).read_bytes()
        text = data.decode(json.detect_encoding(data))  # PowerShell's `>` writes UTF-16
    except UnicodeDecodeError:
        raise InputError(f"The layout file {layout} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read the layout file {layout}: {error.strerror}.") from None
    return _parse(text, f"The layout in {layout}")


def random_layout(rows: int, columns: int, seed: int, walls: float = 0.25) -> str:
    """A layout for `GoalMaze`. The largest open region is kept, and holds the goal.

    Args:
        rows, columns: Its size, in cells.
        seed: Fixes it.
        walls: The probability that a cell is a wall.

    Example:
        >>> rc.GoalMaze(rc.random_layout(4, 8, seed=0)).observation_space.shape
        (20, 40)
    """
    if not (2 <= rows <= MAX_SIDE and 2 <= columns <= MAX_SIDE and 0 <= walls <= 0.5):
        raise InputError(
            f"A random maze has sides of 2 to {MAX_SIDE} and walls of 0 to 0.5, "
            f"got {rows}×{columns} and {walls}."
        )
    rng = stream(seed, "layout", rows, columns)
    free = np.zeros((rows, columns), bool)
    while free.sum() < free.size / 2:
        regions, _ = ndimage.label(rng.random(free.shape) >= walls)
        free = regions == 1 + np.bincount(regions.ravel(), minlength=2)[1:].argmax()
    grid = np.where(free, FLOOR, WALL)
    grid.flat[rng.choice(np.flatnonzero(free))] = GOAL
    return "\n".join(map("".join, grid))


def _names_a_file(text: str) -> bool:
    """One line with a slash, or one that ends like a file name, is a path; ".G.x" is a faulty maze."""
    if "\n" in text or "\r" in text or len(text) > 255:
        return False
    path = Path(text)
    return "/" in text or (len(path.suffix) > 3 and path.suffix[1:].isalpha()) or path.is_file()


def _parse(text: str, source: str) -> np.ndarray:
    too_large = InputError(f"{source} is larger than the limit of {MAX_SIDE}×{MAX_SIDE} cells.")
    if len(text) > _MAX_TEXT:
        raise too_large
    lines = text.removeprefix("\ufeff").splitlines()
    rows = {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}
    if not rows:
        raise InputError(f"{source} is empty.")
    first, width = next((number, len(row)) for number, row in rows.items())
    for number, row in rows.items():
        for column, character in enumerate(row, 1):
            if character.upper() not in (FLOOR, WALL, GOAL):
                raise InputError(
                    f"{source} has the unknown character {character!r} at line {number}, column {column}. "
                    f"Use {FLOOR!r} for floor, {WALL!r} for a wall and {GOAL!r} for the goal."
                )
        if len(row) != width:
            raise InputError(
                f"{source} is ragged: line {number} has {len(row)} cells and line {first} has {width}."
            )
    if max(width, len(rows)) > MAX_SIDE:
        raise too_large
    grid = np.array([list(row.upper()) for row in rows.values()])
    _check_paths(grid, list(rows), source)
    return grid


def _check_paths(grid: np.ndarray, line_numbers: list[int], source: str) -> None:
    def place(cells: np.ndarray) -> str:
        row, column = np.argwhere(cells)[0]
        return f"line {line_numbers[row]}, column {column + 1}"

    if GOAL not in grid:
        span = f"lines {line_numbers[0]} to {line_numbers[-1]}"
        raise InputError(f"{source} has no goal in {span}. Mark one cell {GOAL!r}.")
    if FLOOR not in grid:
        raise InputError(f"{source} has no floor cell {FLOOR!r} to start from.")
    regions, _ = ndimage.label(grid != WALL)
    cut_off = (grid == FLOOR) & ~np.isin(regions, regions[grid == GOAL])
    if cut_off.any():
        raise InputError(
            f"{source} has a goal at {place(grid == GOAL)} that is unreachable from {place(cut_off)}. "
            "Open a path, or make that cell a wall."
        )
