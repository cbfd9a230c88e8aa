"""The settings files in params/ that a name or a recipe stands for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rcrc_keras.errors import InputError
from rcrc_keras.files import PARAMS
from rcrc_keras.settings.parts import EXTRACTORS, RECIPES
from rcrc_keras.settings.reading import read_settings

PRESETS = (
    *RECIPES,
    "paper-plain",
    "paper-small-kernels",
    *sorted(path.stem for path in PARAMS.glob("tuned-*.yaml")),
)


def read_source(source: str | Path) -> dict[str, Any]:
    """The settings that a YAML file or a preset's name states. Their recipe's preset fills in the rest."""
    if not Path(source).is_file() and (name := str(source).lower()) in PRESETS:
        return {"recipe": name} if name in RECIPES else read_preset(name)
    if not Path(source).exists():
        raise InputError(f"{source} is neither a settings file nor a preset ({', '.join(PRESETS)}).")
    if not (settings := read_settings(source)):
        raise InputError(f"{source} holds no settings.")
    # A recipe's own file stands for its name, or it would hide the task's values.
    recipe = settings.get("recipe")
    return {"recipe": recipe} if recipe in RECIPES and settings == read_preset(recipe) else settings


def read_preset(*names: str) -> dict[str, Any]:
    """Each file's values on top of the one before. A missing file changes nothing."""
    paths = [path for name in names if (path := PARAMS / f"{name}.yaml").is_file()]
    return {key: value for path in paths for key, value in read_settings(path).items()}


def read_for_task(recipe: str, names: Sequence[str], tuning: dict[str, Any], model: object) -> dict[str, Any]:
    """RECIPE.yaml, then RECIPE.NAME.yaml and RECIPE.NAME.MODEL.yaml for each name, then `tuning`."""
    files = [f"{recipe}.{name}" for name in names]
    model = model if model in list(EXTRACTORS) else read_preset(recipe, *files).get("model")
    own = read_preset(*(each for file in files for each in (file, f"{file}.{model}")))
    if "model" in own and model != "supplied":  # which cannot stand without its extractor
        own["model"] = model
    return read_preset(recipe) | (own and own | tuning)  # with no file, the recipe is not tuned for the task


def depends_on_task(recipe: str) -> bool:
    return any((PARAMS / f"{recipe}.{task}.yaml").is_file() for task in ("other", "car_racing"))
