"""Ridge regression from statistics that can be gathered in chunks and on different workers."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from rcrc_keras.seeds import stream

# Single-precision sums are accepted while they move the weights by less than this share.
_TOLERATED_ERROR = 0.01
_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class NormalEquations:
    """XᵀX (inputs × inputs) and XᵀY (inputs × outputs) in float64, over `count` rows."""

    gram: np.ndarray
    cross: np.ndarray
    count: float

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> NormalEquations:
        x = np.asarray(x, np.float64)
        return cls(x.T @ x, x.T @ y, len(x))

    @classmethod
    def empty(cls, inputs: int, outputs: int) -> NormalEquations:
        return cls(np.zeros((inputs, inputs)), np.zeros((inputs, outputs)), 0)

    @classmethod
    def gather(cls, chunks: Iterable[tuple[np.ndarray, np.ndarray]]) -> NormalEquations:
        """Sum over (X, Y) matrices in place. Each product is taken in the precision of its X."""
        count = 0
        for x, y in chunks:
            if not count:
                gram = np.zeros((x.shape[1], x.shape[1]), order="F")
                cross = np.zeros((x.shape[1], y.shape[1]))
            flip = not x.flags.c_contiguous
            columns = x if flip else x.T  # BLAS copies anything that is not in column order
            if x.dtype == np.float32:
                gram += blas.ssyrk(1, columns, trans=flip)
            else:
                blas.dsyrk(1, columns, beta=1, c=gram, trans=flip, overwrite_c=True)
            cross += product(x.T, y)
            count += len(x)
        for row in range(len(gram)):  # syrk fills one triangle; a transposed copy would double the memory
            gram[row + 1 :, row] = gram[row, row + 1 :]
        return cls(gram, cross, count)

    def __add__(self, other: NormalEquations) -> NormalEquations:
        return NormalEquations(self.gram + other.gram, self.cross + other.cross, self.count + other.count)

    def solve(self, penalty: float | np.ndarray) -> np.ndarray:
        """argmin ‖XW − Y‖² + penalty·‖W‖². The penalty may differ for each input."""
        return solver(self.gram, penalty)(self.cross)

    def solve_rounded(self, penalty: float) -> np.ndarray | None:
        """`solve` for sums of float32 products, or None where their rounding could change the answer."""
        try:
            factor = _factor(self.gram, penalty)
        except linalg.LinAlgError:
            return None
        # Rounding adds a random vector of about this size to the right-hand side, for each unit of ‖W‖.
        noise = stream(0, "rounding").standard_normal(len(self.gram))
        noise *= np.finfo(np.float32).eps * self.gram.diagonal().mean()
        solved = linalg.cho_solve(factor, np.column_stack([self.cross, noise]), check_finite=False)
        return solved[:, :-1] if np.linalg.norm(solved[:, -1]) < _TOLERATED_ERROR else None


def solver(
    gram: np.ndarray, penalty: float | np.ndarray, products: type = np.float64
) -> Callable[[np.ndarray], np.ndarray]:
    """From XᵀY to the ridge regression's weights, for any number of Y at the cost of one factorisation.

    Where a singular XᵀX swallows the penalty in rounding, the penalty is raised to the size of that
    rounding, which gives nearly the minimum-norm solution. `products` is the type that XᵀX was computed in.
    """
    try:
        factor = _factor(gram, penalty)
    except linalg.LinAlgError:
        factor = None  # retry outside the handler, whose traceback holds a copy of the matrix
    rounding = 16 * np.finfo(products).eps * np.trace(gram) + np.finfo(float).tiny
    return partial(linalg.cho_solve, factor or _factor(gram, penalty + rounding), check_finite=False)


def _factor(gram: np.ndarray, penalty: float | np.ndarray) -> tuple[np.ndarray, bool]:
    matrix = np.array(gram.T, np.float64, order="F")
    matrix[np.diag_indices_from(matrix)] += penalty
    return linalg.cho_factor(matrix, lower=True, overwrite_a=True)


def gram_of(x: np.ndarray, threads: int = 1) -> np.ndarray:
    """XᵀX in float64, from products of fixed chunks in X's precision. So `threads` changes no bit."""
    gram, chunks = np.zeros((x.shape[1], x.shape[1])), np.array_split(x, len(x) // _CHUNK_ROWS + 1)
    with ThreadPoolExecutor(min(threads, 16)) as pool:
        for part in pool.map(lambda chunk: chunk.T @ chunk, chunks, buffersize=threads):
            gram += part
    return gram


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b in a's precision, on SciPy's BLAS: NumPy has its own, and the two sets of threads compete."""
    b = b.astype(a.dtype, copy=False)
    flip_a, flip_b = not a.flags.c_contiguous, not b.flags.c_contiguous
    gemm = blas.sgemm if a.dtype == np.float32 else blas.dgemm
    return gemm(1, b if flip_b else b.T, a if flip_a else a.T, trans_a=flip_b, trans_b=flip_a).T
