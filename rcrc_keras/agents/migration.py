"""Format 1, whose interface held one picture or one vector, and left CarRacing's digits to the code."""

import math
from typing import Any

import numpy as np

from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.settings.groups import EnvSettings


def interface_from_format_1(old: dict[str, Any], settings: EnvSettings) -> Interface:
    actions, shape = old["actions"], old["observation_shape"]
    bounds = np.array([actions.get("low", []), actions.get("high", [])])
    actions = actions if np.array_equal(bounds.astype(np.float32), bounds) else actions | {"dtype": "float64"}
    path = [] if settings.observation in (None, "render") else [settings.observation]
    parts = [part | {"path": path + part["path"]} for part in old.get("parts", [])]
    new: dict[str, Any] = {"actions": actions, "numbers": parts, "bounds": old.get("bounds", [])}
    if old["white"] is None:
        new |= {"numbers": parts or [{"path": path}], "vector_size": math.prod(shape)}
        return Interface.model_validate(new)
    was_blanked = (settings.env, settings.observation) == ("CarRacing-v3", None)
    picture = CAR_INTERFACE.pictures[0].model_dump() if was_blanked else {}
    picture |= {
        "path": path,
        "shape": shape,
        "high": old["white"],
        "channels_first": old.get("channels_first", False),
    }
    return Interface.model_validate(new | {"pictures": [picture]})
