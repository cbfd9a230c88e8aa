"""Stacks of small matrix products, on the processor's vector registers.

BLAS copies both matrices into its own layout on every call, which is costly at these sizes. Here the fixed
matrix is laid out once. Each sum runs in one order, whatever the number of rows.

Factors are float32, or pairs of int16 that are viewed as int32. A pair takes the room of one float32 and
about its time, and its sums are exact.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rcrc_keras.compiling import cached_njit
from rcrc_keras.models.lanes import FLOATS, LANES, call, fused, repeated

TILE_ROWS = 6  # with LANES, this fills 12 of AVX2's 16 registers
PANEL_BYTES = 4 * LANES
MAX_INT16, MAX_INT32 = 2**15 - 1, 2**31 - 1

_INTS = ir.VectorType(ir.IntType(32), LANES)
type Load = Callable[[int], ir.Value]  # one row's lanes, from the matrix of that number


def whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + PANEL_BYTES, np.uint8)
    start = -memory.ctypes.data % PANEL_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def as_int16(matrices: np.ndarray, largest: float, crest: float) -> tuple[np.ndarray, float, float]:
    """Rounded (n, rows, columns), the factor to put on their inputs, and the one that results then carry.

    No sum can overflow while inputs stay within `largest`. If that is `crest` times their usual size, they
    lose about as much to rounding as the matrices do.
    """
    depth = matrices.shape[1]
    top = min(np.sqrt(MAX_INT32 * crest / depth), MAX_INT16)
    spare = MAX_INT32 / top - depth  # for the sum of a column, less what rounding may add
    steps = (
        max(m.sum(axis=0, dtype=float).max() / spare, float(m.max()) / MAX_INT16) for m in map(abs, matrices)
    )
    scale, input_scale = np.float64(1 / (max(steps) or 1)), (top - 1) / largest
    rounded = np.empty(matrices.shape, np.int16)
    for index, matrix in enumerate(matrices):  # one at a time, to spare memory
        rounded[index] = np.rint(matrix * scale)
    return rounded, input_scale, input_scale * scale


def as_panels(matrices: np.ndarray) -> np.ndarray:
    """(n, rows, columns) as (n, panel, rows, LANES), which a product reads from start to end."""
    if matrices.dtype == np.int16:
        by_column = np.pad(matrices.swapaxes(1, 2), ((0, 0), (0, 0), (0, matrices.shape[1] % 2)))
        matrices = np.ascontiguousarray(by_column).view(np.int32).swapaxes(1, 2)
    count, rows, columns = matrices.shape
    panels = aligned_zeros(count, whole_lanes(columns) // LANES, rows, LANES, dtype=matrices.dtype.type)
    for index, start in enumerate(range(0, columns, LANES)):
        panels[:, index, :, : min(columns - start, LANES)] = matrices[:, :, start : start + LANES]
    return panels


def _multiply_add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
    if total.type == FLOATS:
        return fused(builder, a, b, total)
    # LLVM knows this pattern as one instruction.
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(x, halves), wide) for x in (a, b)))
    even, odd = (
        builder.shuffle_vector(products, products, _INTS(list(range(i, 2 * LANES, 2)))) for i in (0, 1)
    )
    return builder.add(total, builder.add(even, odd))


def _shared(builder: ir.IRBuilder, load: Load, size: int) -> list[ir.Value]:
    """Every row of `a` meets the same matrix."""
    return [load(0)] * size


def _separate(builder: ir.IRBuilder, load: Load, size: int) -> list[ir.Value]:
    """Each meets its own. A lone frame waits for memory, which is twice as fast if read at several places."""
    return [load(number) for number in range(size)]


def _gaussian(builder: ir.IRBuilder, load: Load, size: int) -> list[ir.Value]:
    """Each three meet c, d − c and c + d, for which only the two matrices c and d need be read."""
    pairs = [(load(2 * number), load(2 * number + 1)) for number in range(size // 3)]
    return [line for c, d in pairs for line in (c, builder.fsub(d, c), builder.fadd(c, d))]


def _emit_tile(
    builder: ir.IRBuilder, size: int, lines: Callable, vector: ir.VectorType, arguments: list[ir.Value]
) -> None:
    """Numba's own loops keep their sums in memory; only explicit vectors keep them in registers."""
    a, a_step, b, b_step, out, out_step, depth, ahead, matrix_step = arguments
    int32, index = cgutils.int32_t, a.type

    def at(start: ir.Value, count: ir.Value, step: ir.Value) -> ir.Value:
        return builder.add(start, builder.mul(count, step))

    def pointer(kind: ir.Type, start: ir.Value, count: ir.Value, step: ir.Value) -> ir.Value:
        return builder.inttoptr(at(start, count, step), kind.as_pointer())

    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(size)]
    with cgutils.for_range(builder, depth) as loop:
        if lines is _shared:
            later = pointer(cgutils.int8_t, ahead, loop.index, matrix_step)
            call(builder, "llvm.prefetch.p0", ir.VoidType(), later, int32(0), int32(2), int32(1))
        column, row = at(a, loop.index, index(4)), at(b, loop.index, b_step)
        met = lines(
            builder, lambda n: builder.load(pointer(vector, row, index(n), matrix_step), align=4), size
        )
        for number, (total, line) in enumerate(zip(sums, met, strict=True)):
            factors = repeated(builder, builder.load(pointer(vector.element, column, index(number), a_step)))
            builder.store(_multiply_add(builder, factors, line, builder.load(total)), total)
    for number, total in enumerate(map(builder.load, sums)):
        result = total if vector == FLOATS else builder.sitofp(total, FLOATS)
        builder.store(result, pointer(FLOATS, out, index(number), out_step), align=4)


def _tile(for_floats: Callable, for_ints: Callable, sizes: range = range(1, TILE_ROWS + 1)) -> Any:
    """out = a @ b for `size` × LANES results. Addresses and steps are bytes.

    The last step is between the matrices of `b` or, where one is shared, the pace of prefetching `ahead`.
    """

    @intrinsic
    def tile(_: Any, like: Any, size: Any, arguments: Any) -> Any:
        lines, vector = (for_floats, FLOATS) if like.dtype == types.float32 else (for_ints, _INTS)

        def emit(_context: Any, builder: ir.IRBuilder, _signature: Any, values: Any) -> None:
            for count in sizes:
                with builder.if_then(builder.icmp_signed("==", values[1], values[1].type(count))):
                    _emit_tile(builder, count, lines, vector, cgutils.unpack_tuple(builder, values[2]))

        return types.void(like, types.intp, types.UniTuple(types.intp, 9)), emit

    return tile


_tall_tile, _wide_tile = _tile(_shared, _shared), _tile(_separate, _separate)
_complex_tile = _tile(_gaussian, _separate, range(3, TILE_ROWS + 1, 3))


@cached_njit()
def _address(array: np.ndarray) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]


@cached_njit(_nrt=False)
def multiply_complex(a: np.ndarray, count: int, panels: np.ndarray, out: np.ndarray) -> None:
    """Three or six rows, each times its own of Gauss's matrices, to the same bits as `multiply`.

    In float32, `panels` has only c and d of each c + di. In int16 it has all three, as each is rounded alone.
    """
    depth = panels.shape[2]
    for panel in range(panels.shape[1]):
        left, right = (_address(a), a.strides[0]), (_address(panels) + panel * panels.strides[1], PANEL_BYTES)
        results = _address(out) + panel * PANEL_BYTES, out.strides[0]
        _complex_tile(panels, count, (*left, *right, *results, depth, 0, panels.strides[0]))


_SIGNATURES = [types.void(x[:, :], x[:, :, :], types.float32[:, :, :]) for x in (types.float32, types.int32)]


@cached_njit(signature=_SIGNATURES, _nrt=False)
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out[i] = a @ b[i], where an int32 is a pair. Rows are contiguous, and in `b` and `out` whole lanes."""
    (rows, depth), (count, _, width) = a.shape, b.shape
    if out.shape != (count, rows, width) or b.shape[1] != depth or width % LANES:
        raise ValueError("The shapes of a product do not match.")
    a_step, b_step, out_step = a.strides[0], b.strides[1], out.strides[1]
    if rows == 1 and width == LANES:
        for index in range(0, count, TILE_ROWS):
            right = _address(b) + index * b.strides[0], b_step
            results = _address(out) + index * out.strides[0], out.strides[0]
            _wide_tile(
                b, min(count - index, TILE_ROWS), (_address(a), 0, *right, *results, depth, 0, b.strides[0])
            )
        return
    tiles = -(-rows // TILE_ROWS)
    height, taller = divmod(rows, tiles)  # even tiles, because a very short one waits on its own sums
    # While one matrix of `b` is in use, the next is fetched from memory at an even pace.
    pace = -(-PANEL_BYTES // tiles) if b.strides[1] == 4 * width else 0
    for index in range(count):
        ahead = _address(b) + (index + 1) * b.strides[0]
        for column in range(0, 4 * width, PANEL_BYTES):
            b_start = _address(b) + index * b.strides[0] + column
            a_start, out_start = _address(a), _address(out) + index * out.strides[0] + column
            for tile in range(tiles):
                tall = height + (tile < taller)
                arguments = (a_start, a_step, b_start, b_step, out_start, out_step, depth, ahead, pace)
                _tall_tile(b, tall, arguments)
                a_start, out_start = a_start + tall * a_step, out_start + tall * out_step
                ahead += depth * pace


class Linear:
    """x @ matrix in float32. Unlike with BLAS, a row's result does not depend on the other rows."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._panels, self._columns = (
            as_panels(matrix[None].astype(np.float32, copy=False))[0],
            matrix.shape[1],
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _times_panels(np.ascontiguousarray(x, np.float32), self._panels)[:, : self._columns]


@cached_njit()
def _times_panels(x: np.ndarray, panels: np.ndarray) -> np.ndarray:
    out = np.empty((len(x), len(panels), LANES), np.float32)
    multiply(x, panels, out.transpose(1, 0, 2))
    return out.reshape(len(x), -1)
