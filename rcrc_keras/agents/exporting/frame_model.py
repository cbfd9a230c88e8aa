"""One frame of `Agent.act`, as a Keras model of tensors alone."""

from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from rcrc_keras.agents.exporting.raw_inputs import encoded
from rcrc_keras.agents.stored import StoredAgent
from rcrc_keras.envs.spaces.vectors import leaves
from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import BACKEND, keras


def _argmax(x: Any, axis: int) -> Any:
    """Keras's own looks at the bits of each float, which neither ONNX nor LiteRT can do."""
    import tensorflow as tf

    return tf.argmax(x, axis, tf.int32)


ops: Any = SimpleNamespace(**vars(keras.ops) | {"argmax": _argmax})


class FrameModel(keras.Model):
    """With `frame_skip`, the state ends with the logits that are held and the frames for which they stay."""

    def __init__(self, agent: StoredAgent, space: gym.Space) -> None:
        if BACKEND != "tensorflow":
            raise InputError("Exporting needs TensorFlow. Unset KERAS_BACKEND.")
        super().__init__(name="agent")
        self._agent, interface = agent, agent.extractor.interface
        read = [leaf.path for leaf in (*interface.pictures, *interface.numbers)]
        parts = {path: part for path, part in leaves(space) if path in read}
        self._paths = list(parts)
        names = [".".join(map(str, ("observation", *path * (len(parts) > 1)))) for path in parts]
        held = interface.actions.logits + 1 if agent.settings.frame_skip > 1 else 0
        # Not every runtime takes an empty input.
        state = keras.InputSpec("float32", (None, max(agent.extractor.state_size + held, 1)), name="state")
        self.specs = [
            keras.InputSpec(str(part.dtype), (None, *(part.shape or ())), name=name)
            for name, part in zip(names, parts.values(), strict=True)
        ] + [state]
        self.built = True

    def call(self, *inputs: Any) -> dict[str, Any]:
        (*raw, state), agent = inputs, self._agent
        extractor, skip = agent.extractor, agent.settings.frame_skip
        seen = encoded(
            extractor.interface, dict(zip(self._paths, raw, strict=True)), agent.settings.image_size
        )
        features, pending = extractor.in_keras(seen, state[:, : extractor.state_size])
        logits = ops.matmul(features, agent.readout)
        memory = [extractor.after(pending, logits, ops)] if extractor.state_size else []
        if skip == 1:
            return self._outputs(logits, memory[0] if memory else ops.abs(state))
        stepped = ops.concatenate([*memory, logits, ops.ones_like(logits[:, :1]) * (skip - 1)], axis=1)
        return self._holding(ops.where(state[:, -1:] < 0.5, stepped, _a_frame_later(state)))

    def waiting(self, state: Any) -> dict[str, Any]:
        """What `call` gives while every episode holds its action."""
        return self._holding(_a_frame_later(state))

    def _holding(self, state: Any) -> dict[str, Any]:
        return self._outputs(state[:, self._agent.extractor.state_size : -1], state)

    def _outputs(self, logits: Any, state: Any) -> dict[str, Any]:
        return {"action": self._agent.extractor.interface.actions.squash(logits, ops), "next_state": state}


def _a_frame_later(state: Any) -> Any:
    return state - np.eye(1, state.shape[1], state.shape[1] - 1, np.float32)
