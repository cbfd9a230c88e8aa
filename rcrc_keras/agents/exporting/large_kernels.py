"""Rewrites an ONNX graph's large convolutions to work in the frequency domain along one axis.

Along both, a lone frame would spend what it saves on reading the larger matrices.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy import fft

from rcrc_keras.models.convolution.spectral_plan import SpectralPlan

MIN_COST, MIN_SAVING = 30_000_000, 2  # multiplications, and the factor by which they must fall


def speed_up_convolutions(model: onnx.ModelProto) -> None:
    graph = model.graph
    values = onnx.shape_inference.infer_shapes(model).graph.value_info
    shapes = {value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim] for value in values}
    constants = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == tensor.FLOAT}
    for index, node in reversed(list(enumerate(graph.node))):
        is_plain = node.op_type == "Conv" and len(node.input) == 2 and node.input[1] in constants
        if is_plain and (plan := _plan(node, shapes.get(node.input[0], []), constants[node.input[1]].dims)):
            steps = _steps(plan, numpy_helper.to_array(constants[node.input[1]]))
            source, target = node.input[0], node.output[0]
            names = [source, *(f"{target}/{number}" for number in range(len(steps) - 1)), target]
            del graph.node[index]
            for number, (kind, constant, options) in enumerate(steps):
                inputs = [names[number]]
                if constant is not None:
                    graph.initializer.append(numpy_helper.from_array(constant, f"{names[number + 1]}/fixed"))
                    inputs.insert(kind != "MatMul", graph.initializer[-1].name)
                graph.node.insert(
                    index + number, helper.make_node(kind, inputs, [names[number + 1]], **options)
                )
    used = {name for node in graph.node for name in node.input}
    for name in constants.keys() - used:
        graph.initializer.remove(constants[name])


def _plan(node: onnx.NodeProto, shape: list[int], kernel_shape: list[int]) -> SpectralPlan | None:
    """For a square convolution with "same" padding, where the rewrite pays."""
    options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if len(shape) != 4 or not shape[2] or set(options.get("dilations", [1])) != {1}:
        return None
    filters, channels, side, _ = kernel_shape
    plan = SpectralPlan(shape[2], side, options.get("strides", [1])[0], "same")
    geometry = [shape[1:], list(kernel_shape[2:]), options.get("strides"), options.get("pads")]
    expected = [
        [channels, plan.size, plan.size],
        [side] * 2,
        [plan.stride] * 2,
        np.repeat(_pads(plan), 2).tolist(),
    ]
    pays = plan.outputs * side >= MIN_SAVING * 4 * plan.rows * plan.stride
    return plan if geometry == expected and pays and plan.direct_cost(channels, filters) >= MIN_COST else None


def _pads(plan: SpectralPlan) -> tuple[int, int]:
    return -plan.taps[0], max((plan.outputs - 1) * plan.stride + plan.taps[-1] + 1 - plan.size, 0)


def _steps(plan: SpectralPlan, kernel: np.ndarray) -> list[tuple[str, np.ndarray | None, dict]]:
    """Each frequency down the picture is one group of a convolution along it."""
    (filters, channels, side, _), rows, stride = kernel.shape, plan.rows, plan.stride
    down, *_, up = (matrix.astype(np.float32) for matrix in plan.transforms())
    down = np.kron(down, np.eye(stride, dtype=np.float32))[:, : plan.size]  # each phase of the stride apart
    shift, phase = np.divmod(plan.taps, stride)
    spread = np.zeros((plan.period, stride, filters, channels, side), np.float32)
    np.add.at(spread, (-shift % plan.period, phase), kernel.transpose(2, 0, 1, 3))
    spectrum = np.moveaxis(fft.rfft(spread, axis=0), 1, 3)
    real, imaginary = spectrum.real, spectrum.imag
    weights = np.stack([np.stack([real, -imaginary], 3), np.stack([imaginary, real], 3)], 2)
    swap, (before, after) = {"perm": [0, 2, 1, 3]}, _pads(plan)
    return [
        ("MatMul", down, {}),
        ("Reshape", np.array([0, channels, rows, -1]), {}),
        ("Transpose", None, swap),
        ("Reshape", np.array([0, -1, 1, plan.size]), {}),
        ("Pad", np.array([0, 0, 0, before, 0, 0, 0, after]), {}),
        ("Conv", weights.reshape(2 * rows * filters, -1, 1, side), {"group": rows, "strides": [1, stride]}),
        ("Reshape", np.array([0, rows, filters, -1]), {}),
        ("Transpose", None, swap),
        ("Reshape", np.array([0, filters, -1, plan.outputs]), {}),
        ("MatMul", up, {}),
    ]
