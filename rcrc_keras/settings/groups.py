"""The groups of settings that every run has. Each learner and extractor adds its own."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from rcrc_keras.settings.parts import EXTRACTORS, LEARNERS, RECIPES

MAX_GENERATIONS = 1_000_000
MAX_EPISODES_A_GENERATION = 100_000
_TUPLE = "$tuple"  # JSON has only lists


def setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = setting(0, "Fixes the random weights, the training episodes and the search", ge=0, lt=2**63)

    def group[G: Group](self, kind: type[G]) -> G:
        """The settings of one group alone."""
        return kind(**{key: getattr(self, key) for key in kind.model_fields})

    def used(self) -> set[str]:
        """The keys that have an effect, given the values of the others."""
        return set(type(self).model_fields)


def _plain(value: Any) -> Any:
    match value:
        case {"$tuple": list(items)} | tuple(items):
            return tuple(map(_plain, items))
        case list():
            return list(map(_plain, value))
        case dict() if all(isinstance(key, str) for key in value):
            return {key: _plain(item) for key, item in value.items()}
        case np.generic():
            return _plain(value.item())
        case None | int() | str():
            return value
        case float() if np.isfinite(value):
            return value
    raise ValueError("options must be finite numbers, text, lists, tuples or dicts; pass others in a factory")


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return {_TUPLE: _as_json(list(value))}
    return list(map(_as_json, value)) if isinstance(value, list) else value


Options = Annotated[dict[str, Any], BeforeValidator(_plain), PlainSerializer(_as_json, when_used="json")]


class EnvSettings(Group):
    env: str = setting("CarRacing-v3", "A Gymnasium id, `module:Id`, or from Python a factory")
    env_kwargs: Options = setting({}, "Keyword arguments of `gymnasium.make` or the factory")
    observation: str | None = setting(None, "A key of a dict observation, or `render` for rendered frames")
    observation_kind: Literal["auto", "picture", "vector"] = setting(
        "auto", "How to read arrays of two or more axes"
    )
    rescale: bool = setting(False, "Map the bounded numbers of a vector observation to ±1")
    squashing: Literal["tanh", "clip"] = setting(
        "tanh", "How a logit is kept within a bounded action's range"
    )
    max_steps: int = setting(1000, "Frames in a training or validation episode, at most", ge=1, le=1_000_000)
    keep_time_limit: bool = setting(False, "The environment's own limit also ends those episodes")
    frame_skip: int = setting(1, "Frames for which each action is held", ge=1, le=100)


class ExtractorSettings(Group):
    refused: ClassVar[set[str]] = set()  # other extractors' keys that a user might expect it to have

    model: Literal[*EXTRACTORS] = setting("rcrc", "The fixed network")  # type: ignore[valid-type]
    image_size: int = setting(64, "Side of the picture that the model sees", ge=8, le=256)
    precision: Literal["float32", "bfloat16", "int16", "int8"] = setting(
        "float32", "Of the visual layers, in training"
    )
    weight_seed: int | None = setting(
        None, "Fixes the random weights in place of `seed`; `start_from` sets it", ge=0, lt=2**63
    )

    def as_drawn(self) -> Self:
        """A copy whose `seed` is that of the weights."""
        seed = self.seed if self.weight_seed is None else self.weight_seed
        return self.model_copy(update={"seed": seed, "weight_seed": None})


class EpisodeSettings(Group):
    """What our learners have in common."""

    population: int = setting(16, "Candidates, or noisy players, in a generation", ge=2, le=4096)
    episodes: int = setting(8, "Episodes for each of them", ge=1, le=1024)
    shared_tracks: bool = setting(False, "All of them play the same episode seeds")
    replay: float = setting(
        0.0, "Share of a generation's seeds, the worst, that the next plays again", ge=0, lt=1
    )
    patience: int | None = setting(None, "Stop a training episode after this many unrewarded frames", ge=1)

    @model_validator(mode="after")
    def _check_episodes(self) -> Self:
        if self.population * self.episodes > MAX_EPISODES_A_GENERATION:
            raise ValueError(f"population × episodes may be at most {MAX_EPISODES_A_GENERATION:,}")
        return self


class Budget(Group):
    """A run ends at the first of these. They may change when it resumes."""

    generations: int = setting(400, "Updates of the readout, at most", ge=1, le=MAX_GENERATIONS)
    max_frames: int | None = setting(None, "Stop after this many training frames", ge=1)
    max_minutes: float | None = setting(None, "Stop after this long", gt=0)
    target_score: float | None = setting(None, "Stop when a validation reaches this score")
    plateau: int | None = setting(
        None, "Stop when validation has not improved for this many generations, and a third of the run", ge=1
    )


class RunSettings(Budget):
    recipe: Literal[*RECIPES] = setting(  # type: ignore[valid-type]
        "paper", "The preset to start from; `imitate` also brings in the teacher"
    )
    search: Literal[*(name for name in LEARNERS if name not in RECIPES)] = setting(  # type: ignore[valid-type]
        "cma", "The learner: CMA-ES, or the natural policy gradient"
    )
    batch_size: int = setting(32, "Episodes that a worker plays side by side, at most", ge=1, le=256)
    validate_every: int = setting(10, "Generations between validations", ge=1)
    validation_share: float | None = setting(
        None, "Put validations off until they take at most this share of the frames", gt=0, lt=1
    )
    validation_episodes: int = setting(32, "Episodes in a validation", ge=1, le=10_000)


BUDGETS = Budget.model_fields.keys() - Group.model_fields.keys()
