"""Stacks of small matrix products, on the processor's vector registers.

BLAS copies both matrices into its own layout on every call, which is costly at these sizes. Here the fixed
matrix is laid out once. Each sum runs in one order, whatever the number of rows.

Factors are float32, or pairs of int16 that are viewed as int32. A pair takes the room of one float32 and
about its time, and its sums are exact.
"""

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


def _emit_tile(
    builder: ir.IRBuilder, size: int, is_wide: bool, vector: ir.VectorType, arguments: list[ir.Value]
) -> None:
    """Numba's own loops keep their sums in memory; only explicit vectors keep them in registers."""
    a, a_step, b, b_step, out, out_step, depth, other, other_step = arguments
    int32, index = cgutils.int32_t, a.type

    def at(start: ir.Value, count: ir.Value, step: ir.Value) -> ir.Value:
        return builder.add(start, builder.mul(count, step))

    def pointer(kind: ir.Type, address: ir.Value) -> ir.Value:
        return builder.inttoptr(address, kind.as_pointer())

    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(size)]
    with cgutils.for_range(builder, depth) as loop:
        if not is_wide:
            later = pointer(cgutils.int8_t, at(other, loop.index, other_step))
            call(builder, "llvm.prefetch.p0", ir.VoidType(), later, int32(0), int32(2), int32(1))
        column, row = at(a, loop.index, index(4)), at(b, loop.index, b_step)
        for number, total in enumerate(sums):
            if is_wide or not number:
                line = builder.load(pointer(vector, at(row, index(number), other_step)), align=4)
            factor = builder.load(pointer(vector.element, at(column, index(number), a_step)))
            factors = repeated(builder, factor)
            builder.store(_multiply_add(builder, factors, line, builder.load(total)), total)
    for number, total in enumerate(map(builder.load, sums)):
        result = total if vector == FLOATS else builder.sitofp(total, FLOATS)
        builder.store(result, pointer(FLOATS, at(out, index(number), out_step)), align=4)


def _tile(is_wide: bool) -> Any:
    """out = a @ b for `size` × LANES results. Addresses and steps are bytes.

    In a tall tile, the rows of `a` share `b`, and `other` is prefetched. In a wide one, each has its own `b`,
    `other_step` from the last. That suits a lone frame, which waits for memory: reading several places side
    by side is twice as fast as reading one.
    """

    @intrinsic
    def tile(_: Any, like: Any, size: Any, arguments: Any) -> Any:
        vector = FLOATS if like.dtype == types.float32 else _INTS

        def emit(_context: Any, builder: ir.IRBuilder, _signature: Any, values: Any) -> None:
            for count in range(1, TILE_ROWS + 1):
                with builder.if_then(builder.icmp_signed("==", values[1], values[1].type(count))):
                    _emit_tile(builder, count, is_wide, vector, cgutils.unpack_tuple(builder, values[2]))

        return types.void(like, types.intp, types.UniTuple(types.intp, 9)), emit

    return tile


_tall_tile, _wide_tile = _tile(False), _tile(True)


@cached_njit()
def _address(array: np.ndarray) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]


@cached_njit(_nrt=False)
def multiply_each(a: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None:
    """out[i] = a[i] @ panels[i] for up to TILE_ROWS rows, to the same bits as `multiply`."""
    count, width, depth, _ = panels.shape
    if not (
        count <= min(len(a), len(out), TILE_ROWS) and depth <= a.shape[1] and width <= out.shape[1] // LANES
    ):
        raise ValueError("The shapes of a product do not match.")
    for panel in range(width):
        left, right = (_address(a), a.strides[0]), (_address(panels) + panel * panels.strides[1], PANEL_BYTES)
        results = _address(out) + panel * PANEL_BYTES, out.strides[0]
        _wide_tile(panels, count, (*left, *right, *results, depth, 0, panels.strides[0]))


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
