"""Frame preprocessing, shared by the simulator and by agents that read Gymnasium's frames."""

import numpy as np
from numba import njit

from rcrc_keras.errors import InputError

CAR_RACING_SHAPE = (96, 96, 3)
SCORE_TOP = 84  # the dashboard's first row
SCORE_WIDTH = 12  # columns; the speed bar starts in the next one


def blank_score(frames: np.ndarray) -> np.ndarray:
    """A copy of (n, 96, 96, 3) CarRacing frames without the score digits, which leak the reward."""
    blanked = np.array(frames, order="C")
    if blanked.shape[1:] != CAR_RACING_SHAPE:
        raise InputError(f"frames must have shape (n, 96, 96, 3), got {blanked.shape}.")
    blanked[:, SCORE_TOP:, :SCORE_WIDTH] = 0
    return blanked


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
    elif frames.shape[1:] == CAR_RACING_SHAPE and size == 64:
        _shrink_96_to_64(frames, out)
    else:
        _average_areas(frames, out)
    return out


@njit(cache=True, nogil=True)
def _overlap(old: int, new: int, old_count: int, new_count: int) -> int:
    """The length that an old and a new pixel share, on an axis of old_count × new_count units."""
    return min((old + 1) * new_count, (new + 1) * old_count) - max(old * new_count, new * old_count)


@njit(cache=True, nogil=True)
def _average_areas(frames: np.ndarray, out: np.ndarray) -> None:
    count, height, width, channels = frames.shape
    size, area = out.shape[1], height * width
    rows = frames.reshape(count, height, width * channels)
    first = np.arange(size) * width // size
    last = (np.arange(1, size + 1) * width - 1) // size
    sums = np.empty(width * channels, np.uint32)
    for n, y in np.ndindex(count, size):
        sums[:] = 0
        for row in range(y * height // size, ((y + 1) * height - 1) // size + 1):
            weight = _overlap(row, y, height, size)
            for k in range(width * channels):
                sums[k] += weight * rows[n, row, k]
        for x, channel in np.ndindex(size, channels):
            total = area // 2
            for column in range(first[x], last[x] + 1):
                total += _overlap(column, x, width, size) * sums[column * channels + channel]
            out[n, y, x, channel] = int(total / area)


# Three pixels (nine bytes) become two, with weights 2:1 and 1:2 on a pixel and its right neighbour.
_OWN_WEIGHTS = np.tile(np.repeat(np.array([2, 1, 0], np.uint16), 3), 32)
_ROW_BYTES = 96 * 3
# Two words move the six bytes of a pair much faster than six bytes do.
_PAIR = np.dtype([("head", "u4"), ("tail", "u2")])
_PAIR_AND_SPARE = np.dtype([("head", "u4"), ("tail", "u2"), ("spare", "u1", 3)])


@njit(cache=True, nogil=True)
def _shrink_96_to_64(frames: np.ndarray, out: np.ndarray) -> None:
    """The result of `_average_areas` for the size that training uses, in loops that vectorise."""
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
