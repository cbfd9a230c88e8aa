"""A function of Keras tensors as an ONNX graph."""

import logging
from collections.abc import Callable, Sequence

import onnx
import onnxruntime
from onnx import helper, numpy_helper

from rcrc_keras.models.backend import BatchFunction, keras

OPSET = 18


def converted(function: Callable, specs: Sequence[keras.InputSpec]) -> onnx.ModelProto:
    import tensorflow as tf  # after the backend module, which keeps it quiet
    import tf2onnx

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    signature = [tf.TensorSpec(spec.shape, spec.dtype, f"input_{n}") for n, spec in enumerate(specs)]
    traced = tf.function(function, autograph=False)
    model, _ = tf2onnx.convert.from_function(traced, signature, opset=OPSET)
    # It takes the tensors that a layer holds, as Normalization does, for further inputs.
    held = {inner.name: outer for outer, inner in traced.get_concrete_function(*signature).graph.captures}
    for value in [value for value in model.graph.input if value.name in held]:
        if any(value.name in node.input for node in model.graph.node):
            model.graph.initializer.append(numpy_helper.from_array(held[value.name].numpy(), value.name))
        model.graph.input.remove(value)
    # Named only now, since TensorFlow would alter a key such as "Goal position".
    for value, spec in zip(model.graph.input, specs, strict=True):
        model.graph.node.insert(0, helper.make_node("Identity", [spec.name], [value.name]))
        value.name = spec.name
    return model


def compile_for_small_batches(function: Callable, inputs: Sequence[keras.KerasTensor]) -> BatchFunction:
    """As `compile_for_batches`, on onnxruntime, where a call costs a tenth of what it does in TensorFlow."""
    specs = [keras.InputSpec(each.dtype, each.shape, name=f"batch_{n}") for n, each in enumerate(inputs)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(converted(function, specs).SerializeToString(), options)
    names = [spec.name for spec in specs]
    return lambda *batches: session.run(None, dict(zip(names, batches, strict=True)))[0]
