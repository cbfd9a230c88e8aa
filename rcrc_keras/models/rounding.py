"""Fixed matrices as small integers, and how large a row may be made before it meets them."""

from typing import NamedTuple

import numpy as np

# Bytes are summed in two int16 for each column. Random weights give each sum a normal spread, and at this
# length of row times size of weight, it would take 5.5 standard deviations to leave that range. A pair
# of products can saturate too, about as rarely.
BYTE_BUDGET = 8400
INT32_BUDGET = 2**30  # by Cauchy and Schwarz, even a row of nearly twice the length then cannot overflow


class Limits(NamedTuple):
    """On a row of integers. `unit` is what one step of a matrix's integers stands for."""

    length: np.float32
    entry: np.float32
    unit: np.float32


def rounded(matrices: np.ndarray, dtype: type) -> tuple[np.ndarray, Limits]:
    """(n, rows, columns) in `dtype`, which is float32, int16 or, for random weights only, int8."""
    if dtype is np.float32:
        return matrices, Limits(*np.ones(3, np.float32))
    top = np.iinfo(dtype).max - 1  # one less, as a scale that is computed in float32 may come out too high
    unit = max(float(matrices.max()), -float(matrices.min())) / top or 1.0
    integers: np.ndarray = np.empty(matrices.shape, dtype)
    by_row, longest_column = np.zeros(matrices.shape[1]), 1.0
    for index, matrix in enumerate(matrices):  # one at a time, to spare memory
        integers[index] = steps = np.rint(matrix / np.float64(unit))
        by_row += (squares := steps**2).mean(axis=1) / len(matrices)
        longest_column = max(longest_column, squares.sum(axis=0).max() ** 0.5)
    length = INT32_BUDGET / longest_column if dtype is np.int16 else BYTE_BUDGET / max(by_row.max(), 1) ** 0.5
    return integers, Limits(*np.array([length, top, unit], np.float32))
