"""An agent for other runtimes: raw observations and a state, to actions and the next state."""

from pathlib import Path
from typing import Any

from rcrc_keras.agents.stored import read_agent
from rcrc_keras.envs.factories import Factory
from rcrc_keras.errors import InputError
from rcrc_keras.files import replacing


def export(
    agent: Any, path: str | Path, env: str | Factory | None = None, env_kwargs: dict[str, Any] | None = None
) -> None:
    """Write an ONNX file that plays as `Agent.act` does, preprocessing and `frame_skip` included.

    Its inputs are "observation", a batch with the environment's own shape and type, and "state", which is
    zeros at first. Its outputs are "action" and "next_state". A Dict or Tuple has an input for each part,
    such as "observation.goal".

    Args:
        agent: An agent, its file, a run or a shipped name.
        path: A name that ends in .onnx.
        env: As for `evaluate`. The environment is made only to read its observation space.
        env_kwargs: As for `evaluate`.

    Example:
        >>> rc.export(agent, "pole.onnx")
    """
    if (path := Path(path)).suffix.lower() != ".onnx" or path.is_dir():
        raise InputError(f"An exported agent needs a file name that ends in .onnx, got {path.name!r}.")
    stored = read_agent(agent)
    space = stored.observation_space(env, env_kwargs)
    from rcrc_keras.agents.exporting.to_onnx import as_onnx  # TensorFlow is slow to import

    data = as_onnx(stored, space).SerializeToString()
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(data)
