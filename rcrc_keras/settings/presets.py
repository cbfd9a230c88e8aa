"""Where settings come from before they are checked: a recipe's preset, a file, and changes on top."""

import re
from pathlib import Path
from typing import Any, Literal, get_args

from rcrc_keras.errors import InputError
from rcrc_keras.files import PARAMS
from rcrc_keras.settings.reading import read_settings

CAR_RACING = "CarRacing-v3"
DOOM_IDS = r"Vizdoom"
Recipe = Literal["paper", "evolve", "imitate"]
PRESETS = (*get_args(Recipe), "paper-small-kernels")
_FOR_THREE_LOGITS = {"initial_logits", "noise_shape"}
_CAR_RACING_TUNING = {
    "frame_skip",
    "smoothing",
    "patience",
    "replay",
    "drought_frames",
    "drought_cost",
    *_FOR_THREE_LOGITS,
}


def read_source(source: str | Path) -> dict[str, Any]:
    """The settings in a YAML file, or in the preset of that name."""
    if not Path(source).is_file() and str(source).lower() in PRESETS:
        source = PARAMS / f"{str(source).lower()}.yaml"
    elif not Path(source).exists():
        raise InputError(f"{source} is neither a settings file nor a preset ({', '.join(PRESETS)}).")
    if not (settings := read_settings(source)):
        raise InputError(f"{source} holds no settings.")
    return settings


def preset_for(settings: dict[str, Any]) -> dict[str, Any]:
    """The preset of the settings' recipe, as it applies to their environment."""
    recipe, env = str(settings.get("recipe")).lower(), settings.get("env", CAR_RACING)
    if recipe not in get_args(Recipe):
        return {}
    preset = read_settings(PARAMS / f"{recipe}.yaml")
    if env == CAR_RACING:
        options = settings.get("env_kwargs")
        is_discrete = isinstance(options, dict) and not options.get("continuous", True)
        return {key: value for key, value in preset.items() if not (is_discrete and key in _FOR_THREE_LOGITS)}
    preset = {key: value for key, value in preset.items() if key not in _CAR_RACING_TUNING}
    is_doom = isinstance(env, str) and re.match(DOOM_IDS, env.rpartition(":")[2])
    for family in ("other", "doom") if is_doom else ("other",):
        if (path := PARAMS / f"{recipe}.{family}.yaml").is_file():
            preset |= read_settings(path)
    return preset


def overlay(base: dict[str, Any], changes: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A change of environment drops what the preset chose for the old one, but not the user's own values."""
    old, new = (str((base | part).get("recipe")).lower() for part in ({}, changes))
    if "recipe" in base and old != new:
        raise InputError(
            f"recipe {new!r} cannot go on top of the settings of {old!r}. Start from its preset."
        )
    if "recipe" in base and changes.keys() & {"env", "env_kwargs"}:
        before, after = (defaults | preset_for(base | part) for part in ({}, changes))
        outdated = {key: value for key, value in before.items() if value != after[key]}
        base = {key: value for key, value in base.items() if (key, value) not in outdated.items()}
    return base | changes
