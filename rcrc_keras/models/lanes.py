"""Sixteen float32 as one value in a Numba kernel, which the compiler then keeps in vector registers."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # its own annotations overlook that Numba supplies the first argument
LANES = 16  # 64 bytes, one cache line
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(ir.IntType(32), LANES)
BYTE_ZERO = 128  # the uint8 that stands for 0
_ROUNDER = 1.5 * 2**23  # a float32 this large has no fraction, and its low bits are an integer


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def repeated(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))


def fused(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
    return call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, a, b, total)


def _emitting(emit: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    return lambda _context, builder, _signature, values: emit(builder, *values)


def _pointer(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    return builder.gep(builder.bitcast(start, vector.as_pointer()), [values[1]])


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The `index`th sixteen of a contiguous float32 array. Nothing checks the bounds."""
    return _LANES(array, types.intp), lambda *parts: parts[1].load(_pointer(*parts), align=4)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Into int16 or uint8, they go to the nearest integer, which must fit. A uint8 counts from BYTE_ZERO."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        pointer, numbers = _pointer(context, builder, signature, values), values[2]
        if array.dtype != types.float32:
            rounder = FLOATS([_ROUNDER + BYTE_ZERO * (array.dtype == types.uint8)] * LANES)
            rounded = builder.bitcast(builder.fadd(numbers, rounder, flags=["contract"]), INTS)
            numbers = builder.trunc(rounded, pointer.type.pointee)
        builder.store(numbers, pointer, align=1)

    return types.void(array, types.intp, _LANES), emit


def fetch_line(builder: ir.IRBuilder, pointer: ir.Value, to_write: bool = False) -> None:
    options = map(cgutils.int32_t, (int(to_write), 2, 1))
    call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.bitcast(pointer, cgutils.voidptr_t), *options)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring the `index`th sixteen into the cache, to be written. It may lie beyond the array."""
    return types.void(array, types.intp), lambda *parts: fetch_line(parts[1], _pointer(*parts), True)


@intrinsic
def spread(_: Any, number: Any) -> Any:
    return _LANES(types.float32), _emitting(repeated)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, total: Any) -> Any:
    return _LANES(a, b, total), _emitting(fused)


@intrinsic
def sum_of(_: Any, lanes: Any) -> Any:
    return types.float32(_LANES), _emitting(partial(_halved, ir.IRBuilder.fadd))


@intrinsic
def largest_of(_: Any, lanes: Any) -> Any:
    return types.float32(_LANES), _emitting(partial(_halved, partial(_chosen, ">")))


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return _LANES(a, b), _emitting(partial(_chosen, ">"))


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    return _LANES(a, b), _emitting(partial(_chosen, "<"))


def _chosen(comparison: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _halved(join: Callable[..., ir.Value], builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    while half := vector.type.count // 2:
        picks = (ir.VectorType(cgutils.int32_t, half)(list(range(n, n + half))) for n in (0, half))
        vector = join(builder, *(builder.shuffle_vector(vector, vector, pick) for pick in picks))
    return builder.extract_element(vector, cgutils.int32_t(0))


def _define(symbol: Callable, instruction: Callable[..., ir.Value]) -> None:
    """A product may fuse with the sum that it goes into."""
    extending.type_callable(symbol)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    extending.lower_builtin(symbol, _Lanes, _Lanes)(_emitting(partial(instruction, flags=["contract"])))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
