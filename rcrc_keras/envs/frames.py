"""Frame preprocessing, shared by the simulator and by agents that read Gymnasium's frames."""

import math
from functools import lru_cache

import numpy as np

from rcrc_keras.compiling import cached_njit
from rcrc_keras.errors import InputError

CAR_RACING_SHAPE = (96, 96, 3)
SCORE_TOP = 84  # the dashboard's first row
SCORE_WIDTH = 12  # columns; the speed bar starts in the next one


def blank_score(frames: np.ndarray) -> np.ndarray:
    """A copy of (n, 96, 96, 3) CarRacing frames without the score digits, which leak the reward."""
    if np.shape(frames)[1:] != CAR_RACING_SHAPE:
        raise InputError(f"frames must have shape (n, 96, 96, 3), got {np.shape(frames)}.")
    return blank_corner(np.array(frames, order="C"), SCORE_WIDTH / CAR_RACING_SHAPE[1])


def blank_corner(frames: np.ndarray, share: float) -> np.ndarray:
    """Blacken that share of each side at the bottom left of (n, h, w, c) frames, in place."""
    _, height, width, _ = frames.shape
    frames[:, height - math.ceil(share * height) :, : math.ceil(share * width)] = 0
    return frames


def resize(frames: np.ndarray, size: int, out: np.ndarray | None = None) -> np.ndarray:
    """Resize uint8 (n, h, w, c) frames to (n, size, size, c), into `out` if it is given.

    A new pixel is the mean of the area that it covers, rounded half up.
    """
    frames = np.ascontiguousarray(frames)
    if frames.dtype != np.uint8 or frames.ndim != 4 or 0 in frames.shape[1:]:
        raise InputError(f"frames must be uint8 of shape (n, h, w, c), got {frames.dtype} {frames.shape}.")
    if not isinstance(size, int | np.integer) or size < 1:
        raise InputError(f"size must be a positive integer, got {size!r}.")
    shape = (len(frames), size, size, frames.shape[3])
    if out is None:
        out = np.empty(shape, np.uint8)
    elif out.shape != shape or out.dtype != np.uint8 or not out.flags.c_contiguous:
        raise InputError(f"out must be contiguous uint8 of shape {shape}, got {out.dtype} {out.shape}.")

    if frames.shape == shape:
        out[:] = frames
    elif frames.shape[1:] == CAR_RACING_SHAPE and size in (32, 64):
        (_shrink_96_to_32 if size == 32 else _shrink_96_to_64)(frames, out)
    else:
        _, height, width, channels = frames.shape
        rows = frames.reshape(len(frames), height, width * channels)
        taps = (*_taps(height, size, 1), *_taps(width, size, channels))
        _average_areas(rows, *taps, height * width, out.reshape(len(out), size, size * channels))
    return out


@lru_cache(maxsize=32)
def _taps(old: int, new: int, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Which old values make up each new one along an axis, and the lengths that they share with it.

    Both have shape (taps, new × channels). The axis is old × new units long, so that lengths are whole.
    """
    starts = np.arange(new) * old
    first, last = starts // new, (starts + old - 1) // new
    pixels = first + np.arange((last - first).max() + 1)[:, None]
    lengths = np.minimum((pixels + 1) * new, starts + old) - np.maximum(pixels * new, starts)
    indices = np.minimum(pixels, last)[..., None] * channels + np.arange(channels)
    weights = lengths.clip(min=0).repeat(channels, axis=1)
    return indices.reshape(weights.shape).astype(np.uint32), weights.astype(np.float64)


@cached_njit(nogil=True, error_model="numpy")
def _average_areas(
    frames: np.ndarray,
    rows: np.ndarray,
    heights: np.ndarray,
    columns: np.ndarray,
    widths: np.ndarray,
    area: int,
    out: np.ndarray,
) -> None:
    sums, totals = np.empty(frames.shape[2]), np.empty(out.shape[2])
    for n, y in np.ndindex(out.shape[:2]):
        sums[:] = 0
        for tap in range(len(rows)):
            row, height = rows[tap, y], heights[tap, y]
            for k in range(len(sums)):
                sums[k] += height * frames[n, row, k]
        totals[:] = area // 2
        for tap in range(len(columns)):
            for k in range(len(totals)):
                totals[k] += widths[tap, k] * sums[columns[tap, k]]
        for k in range(len(totals)):
            out[n, y, k] = np.int32(totals[k] / area)


# Three pixels (nine bytes) become two, with weights 2:1 and 1:2 on a pixel and its right neighbour.
_OWN_WEIGHTS = np.tile(np.repeat(np.array([2, 1, 0], np.uint16), 3), 32)
_ROW_BYTES = 96 * 3
# Two words move the six bytes of a pair much faster than six bytes do.
_PAIR = np.dtype([("head", "u4"), ("tail", "u2")])
_PAIR_AND_SPARE = np.dtype([("head", "u4"), ("tail", "u2"), ("spare", "u1", 3)])


@cached_njit(nogil=True)
def _shrink_96_to_64(frames: np.ndarray, out: np.ndarray) -> None:
    """The result of `_average_areas` for the paper's size, in loops that vectorise."""
    old, new = frames.reshape(-1, _ROW_BYTES), out.reshape(-1, 64 * 3).view(_PAIR)
    sums = np.zeros(_ROW_BYTES + 3, np.uint16)
    means = np.empty(_ROW_BYTES, np.uint8)
    pairs = means.view(_PAIR_AND_SPARE)
    for y in range(len(new)):
        middle = np.uint64(y // 2 * 3 + 1)
        outer = np.uint64(y // 2 * 3 + y % 2 * 2)
        for k in range(_ROW_BYTES):
            sums[k] = 2 * old[outer, k] + old[middle, k]
        for k in range(_ROW_BYTES):
            own = _OWN_WEIGHTS[k]
            means[k] = np.uint16(own * sums[k] + np.uint16(3 - own) * sums[k + 3] + 4) // np.uint16(9)
        for k in range(32):
            new[y, k].head, new[y, k].tail = pairs[k].head, pairs[k].tail


@cached_njit(nogil=True)
def _shrink_96_to_32(frames: np.ndarray, out: np.ndarray) -> None:
    """The same for the size that `evolve` uses."""
    old, new = frames.reshape(-1, 3, _ROW_BYTES), out.reshape(-1, 32, 3)
    sums, means = np.zeros(_ROW_BYTES + 6, np.uint16), np.empty(_ROW_BYTES, np.uint8)
    for y in range(len(new)):
        for k in range(_ROW_BYTES):
            sums[k] = old[y, 0, k] + old[y, 1, k] + old[y, 2, k]
        for k in range(_ROW_BYTES):
            means[k] = np.uint16(sums[k] + sums[k + 3] + sums[k + 6] + 4) // np.uint16(9)
        for x in range(32):
            for channel in range(3):
                new[y, x, channel] = means[9 * x + channel]
