"""Stacks of small float32 matrix products, on the processor's vector registers.

BLAS copies both matrices into its own layout on every call, which is costly at these sizes. Here the fixed
matrix is laid out once. Each sum runs in one order, whatever the number of rows.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rcrc_keras.compiling import cached_njit

LANES = 16  # columns of a tile: 64 bytes, one cache line
TILE_ROWS = 6  # with LANES, this fills 12 of AVX2's 16 registers
PANEL_BYTES = 4 * LANES
STACK = types.float32[:, :, :]


def whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    memory = np.zeros(size + LANES, np.float32)
    start = -memory.ctypes.data % PANEL_BYTES // 4
    return memory[start : start + size].reshape(shape)


def as_panels(matrices: np.ndarray) -> np.ndarray:
    """(n, rows, columns) as (n, panel, rows, LANES), which a product reads from start to end."""
    count, rows, columns = matrices.shape
    panels = aligned_zeros(count, whole_lanes(columns) // LANES, rows, LANES)
    for index, start in enumerate(range(0, columns, LANES)):
        panels[:, index, :, : min(columns - start, LANES)] = matrices[:, :, start : start + LANES]
    return panels


def _emit_tile(builder: ir.IRBuilder, rows: int, arguments: list[ir.Value]) -> None:
    """Numba's own loops keep their sums in memory; only explicit vectors keep them in registers."""
    a, a_step, b, b_step, out, out_step, depth, ahead, ahead_step = arguments
    vector, int32 = ir.VectorType(ir.FloatType(), LANES), cgutils.int32_t

    def call(name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
        kind = ir.FunctionType(result, [value.type for value in values])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    def pointer(kind: ir.Type, start: ir.Value, index: ir.Value, step: ir.Value) -> ir.Value:
        return builder.inttoptr(builder.add(start, builder.mul(index, step)), kind.as_pointer())

    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(rows)]
    with cgutils.for_range(builder, depth) as loop:
        later = pointer(cgutils.int8_t, ahead, loop.index, ahead_step)
        call("llvm.prefetch.p0", ir.VoidType(), later, int32(0), int32(2), int32(1))
        line = builder.load(pointer(vector, b, loop.index, b_step), align=4)
        column = builder.add(a, builder.mul(loop.index, a.type(4)))
        for row, total in enumerate(sums):
            factor = builder.load(pointer(vector.element, column, a.type(row), a_step))
            first = builder.insert_element(vector(None), factor, int32(0))
            factors = builder.shuffle_vector(first, first, ir.VectorType(int32, LANES)(None))
            builder.store(
                call(f"llvm.fmuladd.v{LANES}f32", vector, factors, line, builder.load(total)), total
            )
    for row, total in enumerate(sums):
        builder.store(builder.load(total), pointer(vector, out, a.type(row), out_step), align=4)


@intrinsic
def _tile(_: Any, rows: Any, arguments: Any) -> Any:
    """out = a @ b for `rows` × LANES results. Addresses and steps are bytes; `ahead` is prefetched."""

    def emit(_context: Any, builder: ir.IRBuilder, _signature: Any, values: Any) -> None:
        for count in range(1, TILE_ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", values[0], values[0].type(count))):
                _emit_tile(builder, count, cgutils.unpack_tuple(builder, values[1]))

    return types.void(types.intp, types.UniTuple(types.intp, 9)), emit


@cached_njit()
def _address(array: np.ndarray) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]


@cached_njit(signature=types.void(types.float32[:, :], STACK, STACK))
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out[i] = a @ b[i]. Rows must be contiguous, and those of `b` and `out` whole lanes."""
    (rows, depth), (count, _, width) = a.shape, b.shape
    if out.shape != (count, rows, width) or b.shape[1] != depth or width % LANES:
        raise ValueError("The shapes of a product do not match.")
    a_step, b_step, out_step = a.strides[0], b.strides[1], out.strides[1]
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
                _tile(tall, arguments)  # type: ignore[call-arg]
                a_start, out_start = a_start + tall * a_step, out_start + tall * out_step
                ahead += depth * pace
