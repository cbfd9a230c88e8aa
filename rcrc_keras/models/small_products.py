"""Stacks of small matrix products, on the processor's vector registers.

BLAS copies both matrices into its own layout on every call, which is costly at these sizes. Here the fixed
matrix is laid out once. Each sum runs in one order, whatever the number of rows.

A word of factors is one float32, two int16 viewed as an int32, or four bytes viewed as a uint32. Each takes
the same room and about the same time. `rounding` keeps the integers' sums in range.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from rcrc_keras.compiling import cached_njit, source_stamp
from rcrc_keras.models import lanes
from rcrc_keras.models.lanes import (
    BYTE_ZERO,
    FLOATS,
    INTS,
    LANES,
    call,
    fetch_line,
    fused,
    intrinsic,
    repeated,
)

STAMP = source_stamp(lanes.__file__)
TILE_ROWS = 6  # with LANES, this fills 12 of AVX2's 16 registers
PANEL_BYTES = 4 * LANES

_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
type Load = Callable[[int], ir.Value]  # one row's lanes, from the matrix of that number


def whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + PANEL_BYTES, np.uint8)
    start = -memory.ctypes.data % PANEL_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def as_panels(matrices: np.ndarray) -> np.ndarray:
    """(n, rows, columns) as (n, panel, words, LANES), which a product reads from start to end.

    Integers' rows fill whole words. A panel of int8 ends in one more word, with the sums to start from.
    """
    if matrices.dtype != np.float32:
        words = np.ascontiguousarray(matrices.swapaxes(1, 2))
        if matrices.dtype == np.int8:
            sums = words.reshape(*words.shape[:2], -1, 2, 2).sum(axis=(2, 4), dtype=np.int16)
            words = np.concatenate([words, (-BYTE_ZERO * sums).view(np.int8)], axis=2)
        matrices = words.view(np.uint32 if matrices.dtype == np.int8 else np.int32).swapaxes(1, 2)
    count, rows, columns = matrices.shape
    panels = aligned_zeros(count, whole_lanes(columns) // LANES, rows, LANES, dtype=matrices.dtype.type)
    for index, start in enumerate(range(0, columns, LANES)):
        panels[:, index, :, : min(columns - start, LANES)] = matrices[:, :, start : start + LANES]
    return panels


def _picked(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, places: range) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, len(places))(list(places)))


def _pair_sums(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """Of the products of int16. LLVM knows this pattern as one instruction."""
    wide = ir.VectorType(ir.IntType(32), 2 * LANES)
    products = builder.mul(*(builder.sext(builder.bitcast(x, _SHORTS), wide) for x in (a, b)))
    return builder.add(*(_picked(builder, products, products, range(n, 2 * LANES, 2)) for n in (0, 1)))


def _byte_pair_sums(builder: ir.IRBuilder, unsigned: ir.Value, signed: ir.Value) -> ir.Value:
    """Only AVX2 has this instruction, and it takes half of the lanes at a time."""
    both = [builder.bitcast(x, ir.VectorType(cgutils.int8_t, 4 * LANES)) for x in (unsigned, signed)]
    name, half = "llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(_SHORTS.element, LANES)
    low, high = (
        call(builder, name, half, *(_picked(builder, x, x, range(start, start + 2 * LANES)) for x in both))
        for start in (0, 2 * LANES)
    )
    return _picked(builder, low, high, range(2 * LANES))


def _multiply_add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
    if total.type == FLOATS:
        return fused(builder, a, b, total)
    return builder.add(total, (_pair_sums if total.type == INTS else _byte_pair_sums)(builder, a, b))


def _as_floats(builder: ir.IRBuilder, total: ir.Value) -> ir.Value:
    if total.type == _SHORTS:
        total = _pair_sums(builder, total, _SHORTS([1] * 2 * LANES))
    return total if total.type == FLOATS else builder.sitofp(total, FLOATS)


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
    builder: ir.IRBuilder, size: int, lines: Callable, kind: ir.VectorType, arguments: list[ir.Value]
) -> None:
    """Numba's own loops keep their sums in memory; only explicit vectors of this `kind` stay in registers."""
    a, a_step, b, b_step, out, out_step, depth, ahead, matrix_step = arguments
    index, vector = a.type, FLOATS if kind == FLOATS else INTS

    def at(start: ir.Value, count: ir.Value, step: ir.Value) -> ir.Value:
        return builder.add(start, builder.mul(count, step))

    def pointer(to: ir.Type, start: ir.Value, count: ir.Value, step: ir.Value) -> ir.Value:
        return builder.inttoptr(at(start, count, step), to.as_pointer())

    def met(word: ir.Value) -> list[ir.Value]:
        row = at(b, word, b_step)
        return lines(
            builder, lambda n: builder.load(pointer(vector, row, index(n), matrix_step), align=4), size
        )

    firsts = met(depth) if kind == _SHORTS else [kind(None)] * size
    sums = [cgutils.alloca_once_value(builder, builder.bitcast(first, kind)) for first in firsts]
    with cgutils.for_range(builder, depth) as loop:
        if lines is _shared:
            fetch_line(builder, pointer(cgutils.int8_t, ahead, loop.index, matrix_step))
        column = at(a, loop.index, index(4))
        for number, (total, line) in enumerate(zip(sums, met(loop.index), strict=True)):
            factors = repeated(builder, builder.load(pointer(vector.element, column, index(number), a_step)))
            builder.store(_multiply_add(builder, factors, line, builder.load(total)), total)
    for number, total in enumerate(map(builder.load, sums)):
        builder.store(_as_floats(builder, total), pointer(FLOATS, out, index(number), out_step), align=4)


def _tile(for_floats: Callable, for_ints: Callable, sizes: range = range(1, TILE_ROWS + 1)) -> Any:
    """out = a @ b for `size` × LANES results. Addresses and steps are bytes.

    The last step is between the matrices of `b` or, where one is shared, the pace of prefetching `ahead`.
    """

    @intrinsic
    def tile(_: Any, like: Any, size: Any, arguments: Any) -> Any:
        kind = {types.float32: FLOATS, types.int32: INTS, types.uint32: _SHORTS}[like.dtype]
        lines = for_floats if kind == FLOATS else for_ints

        def emit(_context: Any, builder: ir.IRBuilder, _signature: Any, values: Any) -> None:
            for count in sizes:
                with builder.if_then(builder.icmp_signed("==", values[1], values[1].type(count))):
                    _emit_tile(builder, count, lines, kind, cgutils.unpack_tuple(builder, values[2]))

        return types.void(like, types.intp, types.UniTuple(types.intp, 9)), emit

    return tile


_tall_tile, _wide_tile = _tile(_shared, _shared), _tile(_separate, _separate)
_complex_tile = _tile(_gaussian, _separate, range(3, TILE_ROWS + 1, 3))


@cached_njit(STAMP, _nrt=False)
def address(array: np.ndarray) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]


@cached_njit(STAMP, _nrt=False)
def multiply_complex(a: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None:
    """Three or six rows, each times its own of Gauss's matrices, to the same bits as `multiply`.

    In float32, `panels` has only c and d of each c + di. Integers need all three, as each is rounded alone.
    """
    count, depth = a.shape
    for panel in range(panels.shape[1]):
        left, right = (address(a), a.strides[0]), (address(panels) + panel * panels.strides[1], PANEL_BYTES)
        results = address(out) + panel * PANEL_BYTES, out.strides[0]
        _complex_tile(panels, count, (*left, *right, *results, depth, 0, panels.strides[0]))


@cached_njit(STAMP, _nrt=False, inline="always")
def multiply_panel(
    like: np.ndarray, a: tuple[int, int], b: tuple[int, int], out: tuple[int, int], shape: tuple, ahead: int
) -> None:
    """Each matrix is its address and the bytes between its rows. `shape` is that of `a`, in words.

    Meanwhile a panel's worth is fetched from `ahead`, at an even pace.
    """
    rows, depth = shape
    tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    height, taller = divmod(rows, tiles)  # even tiles, because a very short one waits on its own sums
    pace, row = -(-PANEL_BYTES // tiles) if ahead else 0, 0
    for tile in range(tiles):
        left, results, tall = a[0] + row * a[1], out[0] + row * out[1], height + (tile < taller)
        later = (ahead or b[0]) + tile * depth * pace
        _tall_tile(like, tall, (left, a[1], b[0], b[1], results, out[1], depth, later, pace))
        row += tall


@cached_njit(STAMP, _nrt=False)
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out[i] = a @ b[i], all in words. Rows are contiguous, and in `b` and `out` whole lanes."""
    (rows, depth), (count, _, width) = a.shape, b.shape
    words = depth + isinstance(b.flat[0], np.uint32)
    if out.shape != (count, rows, width) or b.shape[1] != words or width % LANES:
        raise ValueError("The shapes of a product do not match.")
    b_step, left = b.strides[1], (address(a), a.strides[0])
    if rows == 1 and width == LANES:
        for index in range(0, count, TILE_ROWS):
            right = address(b) + index * b.strides[0], b_step
            results = address(out) + index * out.strides[0], out.strides[0]
            _wide_tile(
                b, min(count - index, TILE_ROWS), (left[0], 0, *right, *results, depth, 0, b.strides[0])
            )
        return
    for index in range(count):
        for column in range(0, 4 * width, PANEL_BYTES):
            right = address(b) + index * b.strides[0] + column, b_step
            results = address(out) + index * out.strides[0] + column, out.strides[1]
            ahead = right[0] + b.strides[0] if b_step == PANEL_BYTES else 0
            multiply_panel(b, left, right, results, a.shape, ahead)


class Linear:
    """x @ matrix in float32. Unlike with BLAS, a row's result does not depend on the other rows."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._panels, self._columns = (
            as_panels(matrix[None].astype(np.float32, copy=False))[0],
            matrix.shape[1],
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _times_panels(np.ascontiguousarray(x, np.float32), self._panels)[:, : self._columns]


@cached_njit(STAMP)
def _times_panels(x: np.ndarray, panels: np.ndarray) -> np.ndarray:
    out = np.empty((len(x), len(panels), LANES), np.float32)
    multiply(x, panels, out.transpose(1, 0, 2))
    return out.reshape(len(x), -1)
