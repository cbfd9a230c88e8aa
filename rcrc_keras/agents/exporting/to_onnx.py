"""From a `FrameModel` to ONNX."""

import gymnasium as gym
import numpy as np
import onnx
from onnx import helper, numpy_helper

from rcrc_keras.agents.exporting.frame_model import FrameModel
from rcrc_keras.agents.exporting.large_kernels import speed_up_convolutions
from rcrc_keras.agents.stored import StoredAgent
from rcrc_keras.errors import InputError, first_line
from rcrc_keras.models.onnx_graphs import converted


def as_onnx(agent: StoredAgent, space: gym.Space) -> onnx.ModelProto:
    frame = FrameModel(agent, space)
    model = converted(frame.call, frame.specs)
    speed_up_convolutions(model)
    if agent.settings.frame_skip > 1:
        _skip_while_held(model.graph, converted(frame.waiting, frame.specs[-1:]).graph)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    try:
        onnx.checker.check_model(model)  # tf2onnx passes over what it cannot convert
    except onnx.checker.ValidationError as error:
        raise InputError(f"This agent's extractor has no form in ONNX: {first_line(error)}") from None
    return model


def _skip_while_held(graph: onnx.GraphProto, waiting: onnx.GraphProto) -> None:
    """Run the network only on frames at which some episode needs a new action."""
    branches = {}
    for name, whole in (("then_branch", graph), ("else_branch", waiting)):
        branches[name] = onnx.compose.add_prefix_graph(whole, f"{name}/", rename_inputs=False)
        branches[name].ClearField("input")  # a branch reads those of the graph around it
    for field in ("node", "initializer", "value_info"):
        graph.ClearField(field)  # type: ignore[arg-type]
    graph.initializer.extend(
        numpy_helper.from_array(array, name)
        for name, array in (("last", np.array(-1)), ("half", np.array(0.5, "f4")))
    )
    graph.node.extend(
        [
            helper.make_node("Gather", ["state", "last"], ["waits"], axis=1),
            helper.make_node("ReduceMin", ["waits"], ["shortest_wait"], keepdims=0),
            helper.make_node("Less", ["shortest_wait", "half"], ["is_due"]),
            helper.make_node("If", ["is_due"], [value.name for value in graph.output], **branches),  # type: ignore[arg-type]
        ]
    )
