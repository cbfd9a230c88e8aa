"""Sixteen float32 as one value in a Numba kernel, which the compiler then keeps in vector registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # its own annotations overlook that Numba supplies the first argument
LANES = 16  # 64 bytes, one cache line
FLOATS = ir.VectorType(ir.FloatType(), LANES)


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
    return builder.gep(builder.bitcast(start, FLOATS.as_pointer()), [values[1]])


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The `index`th sixteen of a contiguous float32 array. Nothing checks the bounds."""
    return _LANES(array, types.intp), lambda *parts: parts[1].load(_pointer(*parts), align=4)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _LANES), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    return _LANES(types.float32), _emitting(repeated)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, total: Any) -> Any:
    return _LANES(a, b, total), _emitting(fused)


@intrinsic
def minus(_: Any, a: Any, b: Any) -> Any:
    return _LANES(a, b), _emitting(ir.IRBuilder.fsub)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return _LANES(a, b), _emitting(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    return _LANES(a, b), _emitting(
        lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )
