"""Fourier programs as machine code, which a Numba kernel calls by its address.

A kernel can be cached for every size of picture, but a transform is fast only when written out for one.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from rcrc_keras.models.convolution.fourier import Program, Term, waves
from rcrc_keras.models.lanes import call, intrinsic

WIDTH = 8  # numbers that are transformed side by side
_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, WIDTH)
_CODELET = ir.FunctionType(ir.VoidType(), [_FLOAT.as_pointer(), _FLOAT.as_pointer(), cgutils.intp_t])
_engines: list[binding.ExecutionEngine] = []  # which own the code


def whole_widths(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


@cache
def codelet(positions: int, period: int, in_step: int, out_step: int, is_back: bool = False) -> int:
    """The address of `waves` or its transpose. The steps are between its inputs, and between its outputs."""
    program = waves(positions, period)
    module = _as_module(program.transposed() if is_back else program, in_step, out_step)
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
    _engines.append(engine)
    engine.finalize_object()
    return engine.get_function_address("codelet")


@intrinsic
def transform(_: Any, address: Any, source: Any, start: Any, out: Any, out_start: Any, count: Any) -> Any:
    """Run a codelet on `count` columns, in whole widths, from these places in two float32 arrays."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        arrays = [context.make_array(signature.args[n])(context, builder, values[n]) for n in (1, 3)]
        starts = [builder.gep(array.data, [values[n]]) for array, n in zip(arrays, (2, 4), strict=True)]
        builder.call(builder.inttoptr(values[0], _CODELET.as_pointer()), [*starts, values[5]])

    return types.void(types.intp, source, types.intp, out, types.intp, types.intp), emit


def _as_module(program: Program, in_step: int, out_step: int) -> ir.Module:
    function = ir.Function(module := ir.Module(), _CODELET, "codelet")
    (source, out, count), index = function.args, cgutils.intp_t
    source.add_attribute("noalias")
    builder = ir.IRBuilder(function.append_basic_block())

    def at(start: ir.Value, offset: int) -> ir.Value:
        return builder.bitcast(
            builder.gep(builder.gep(start, [column]), [index(offset)]), _VECTOR.as_pointer()
        )

    def value(number: int) -> ir.Value:
        if number not in values:
            values[number] = builder.load(at(source, number * in_step), align=4)
        return values[number]

    def term(factor: float, number: int) -> ir.Value:
        return builder.fmul(_constant(factor), value(number)) if factor else _constant(0)

    def store(terms: list[tuple[int, Term]]) -> None:
        for place, each in terms:
            builder.store(term(*each), at(out, place * out_step), align=4)

    outputs = list(enumerate(program.outputs))
    with cgutils.for_range_slice(builder, index(0), count, index(WIDTH)) as (column, _):
        values: dict[int, ir.Value] = {}
        for (a, ratio, b), number in program.steps.items():
            if abs(ratio) == 1:
                values[number] = (builder.fadd if ratio > 0 else builder.fsub)(value(a), value(b))
            else:
                name = f"llvm.fmuladd.v{WIDTH}f32"
                values[number] = call(builder, name, _VECTOR, _constant(ratio), value(b), value(a))
            store([each for each in outputs if each[1][1] == number])  # at once, which frees its register
        store([each for each in outputs if each[1][1] < program.inputs])
    builder.ret_void()
    return module


def _constant(number: float) -> ir.Value:
    return _VECTOR([float(np.float32(number))] * WIDTH)
