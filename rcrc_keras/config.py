"""Every setting of a run, validated and frozen. The defaults are the RCRC paper's."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_origin

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveFloat, ValidationError, model_validator

from rcrc_keras.envs.factories import factory_name, register_factory
from rcrc_keras.errors import InputError, unknown_name
from rcrc_keras.settings.presets import CAR_RACING, Recipe, overlay, preset_for, read_source

MAX_EPISODES_A_GENERATION = 100_000
MAX_FEATURES = 8192
MAX_ACTIVATIONS = 1_000_000_000  # 4 GB


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


Layers = tuple[Annotated[int, Field(ge=1, le=1024)], ...]


class Config(BaseModel):
    """The settings of one run. Those left out come from the preset that `recipe` names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recipe: Recipe = _setting("paper", "The preset to start from; `imitate` also brings in the teacher")
    seed: int = _setting(0, "Fixes the random weights, the training tracks and the search", ge=0, lt=2**63)

    env: str = _setting(CAR_RACING, "A Gymnasium id, `module:Id`, or from Python a factory")
    env_kwargs: dict[str, JsonValue] = _setting({}, "Keyword arguments of `gymnasium.make` or the factory")
    observation: str | None = _setting(None, "A key of a dict observation, or `render` for rendered frames")
    rescale: bool = _setting(False, "Map the bounded numbers of a vector observation to ±1")
    max_steps: int = _setting(1000, "Frames in an episode, at most", ge=1, le=1_000_000)
    keep_time_limit: bool = _setting(False, "The environment's own limit also ends a training episode")
    frame_skip: int = _setting(1, "Frames for which each action is held", ge=1, le=100)

    model: Literal["rcrc", "visual", "dense", "dense_esn"] = _setting(
        "rcrc", "CNN and reservoir; CNN alone; one dense layer; one dense layer and reservoir"
    )
    image_size: int = _setting(64, "Side of the picture that the model sees", ge=8, le=256)
    filters: Layers = _setting((32, 64, 128), "Channels of each convolution", min_length=1, max_length=8)
    kernels: Layers = _setting((31, 14, 6), "Kernel side of each convolution")
    strides: Layers = _setting((2, 2, 2), "Stride of each convolution")
    padding: Literal["same", "valid"] = _setting("same", "Padding of the convolutions")
    features: int = _setting(512, "Units of the dense layer", ge=1, le=4096)
    reservoir: int = _setting(512, "Units of the reservoir", ge=1, le=4096)
    extractors: int = _setting(1, "Independent copies of the fixed network, side by side", ge=1, le=16)
    scaling: Literal["fixed", "fan_in"] = _setting("fixed", "`fan_in` divides each scale by √inputs")
    conv_scale: float = _setting(0.06, "Standard deviation of the convolution weights", gt=0, le=100)
    dense_scale: float = _setting(0.06, "Standard deviation of the dense weights", gt=0, le=100)
    input_scale: float = _setting(0.06, "Standard deviation of the reservoir's input weights", gt=0, le=100)
    leak_rate: float = _setting(0.8, "Share of the reservoir's state that each step replaces", gt=0, le=1)
    sparsity: float = _setting(0.8, "Share of zeros in the recurrent matrix", ge=0, lt=1)
    spectral_radius: float = _setting(0.95, "Spectral radius of the recurrent matrix", ge=0, le=100)
    precision: Literal["float32", "bfloat16", "int16"] = _setting(
        "float32", "Of the visual layers, in training"
    )

    search: Literal["cma", "gradient"] = _setting("cma", "CMA-ES, or the natural policy gradient")
    generations: int = _setting(400, "Updates of the readout", ge=1, le=1_000_000)
    population: int = _setting(16, "Candidates, or noisy drivers, in a generation", ge=2, le=4096)
    episodes: int = _setting(8, "Episodes for each of them", ge=1, le=1024)
    shared_tracks: bool = _setting(False, "All of them play the same episode seeds")
    replay: float = _setting(
        0.0, "Share of a generation's seeds, the worst, that the next plays again", ge=0, lt=1
    )
    patience: int | None = _setting(None, "Stop a training episode after this many unrewarded frames", ge=1)
    sigma: float = _setting(0.1, "First noise level: on weights (cma) or logits (gradient)", gt=0, le=100)

    step_size_rule: Literal["csa", "tpa"] = _setting("csa", "cma: cumulative or two-point adaptation")
    covariance: Literal["full", "diagonal"] = _setting("full", "cma: the form of the covariance matrix")
    components: int | None = _setting(None, "cma: search this many whitened principal components", ge=1)
    weight_decay: float = _setting(0.0, "cma: score lost for each unit of mean squared weight", ge=0)

    step_size: float = _setting(0.3, "gradient: RMS change of logits in an update, in sigmas", gt=0, le=10)
    half_life: float | None = _setting(None, "gradient: generations that halve step_size and sigma²", gt=0)
    discount: float = _setting(0.98, "gradient: discount for each frame", gt=0, lt=1)
    trace_decay: float = _setting(0.9, "gradient: λ of the advantage estimate, for each frame", ge=0, le=1)
    damping: float = _setting(1.0, "gradient: ridge penalty, relative to the features' variance", gt=0)
    smoothing: float = _setting(
        0.0, "gradient: penalty on an update's change from look to look", ge=0, le=100
    )
    averaging: float = _setting(0.8, "gradient: decay of the running mean of readouts", ge=0, lt=1)
    initial_logits: tuple[float, ...] | None = _setting(None, "gradient: the readout's first bias")
    noise_shape: tuple[PositiveFloat, ...] | None = _setting(
        None, "gradient: a factor on sigma for each logit"
    )
    drought_frames: int = _setting(5, "gradient: frames with no positive reward that begin a drought", ge=1)
    drought_cost: float = _setting(0.0, "gradient: what each frame of a drought costs in training", ge=0)

    teacher_generations: int = _setting(100, "imitate: CMA-ES generations for the teacher", ge=1, le=10_000)
    ridge: float = _setting(1e-6, "imitate: ridge penalty for each sample", gt=0)
    polish_after: int | None = _setting(None, "imitate: later generations use reward alone", ge=1)

    batch_size: int = _setting(32, "Episodes that a worker plays side by side", ge=1, le=256)
    validate_every: int = _setting(10, "Generations between validations", ge=1)
    validation_episodes: int = _setting(32, "Episodes in a validation", ge=1, le=10_000)

    _stored_keys: frozenset[str] = frozenset()

    def __init__(self, /, **settings: Any) -> None:
        settings = {key: self._tidy(key, value) for key, value in settings.items()}
        try:
            super().__init__(**preset_for(settings) | settings)
        except ValidationError as error:
            raise InputError(" ".join(map(_describe, error.errors()))) from None

    def __eq__(self, other: object) -> bool:
        """Where the settings came from plays no part."""
        return isinstance(other, Config) and vars(self) == vars(other)

    @classmethod
    def from_yaml(cls, source: str | Path, /, **changes: Any) -> Self:
        """Settings from a YAML file or a preset's name, with `changes` on top."""
        return cls(**overlay(read_source(source), changes, cls._defaults()))

    @classmethod
    def from_stored(cls, settings: dict[str, Any]) -> Self:
        """A setting that is newer than the stored ones takes its default, not what today's preset says."""
        config = cls(**cls().model_dump() | settings)
        config._stored_keys = frozenset(settings)
        return config

    def replace(self, **changes: Any) -> Self:
        config = type(self)(**overlay(self.model_dump(mode="json"), changes, self._defaults()))
        config._stored_keys = self._stored_keys.difference(changes)
        return config

    @property
    def stored_keys(self) -> frozenset[str]:
        """The settings whose values come from an agent's file or a run folder, which anyone may have made."""
        return self._stored_keys

    @property
    def has_reservoir(self) -> bool:
        return self.model in ("rcrc", "dense_esn")

    @property
    def has_convolutions(self) -> bool:
        return self.model in ("rcrc", "visual")

    @property
    def is_car_racing(self) -> bool:
        return self.env == CAR_RACING and self.observation is None

    @property
    def uses_simulator(self) -> bool:
        return self.is_car_racing and not self.env_kwargs

    def map_sizes(self) -> list[int]:
        """The side of the picture, then of each convolution's output."""
        sizes = [self.image_size]
        for kernel, stride in zip(self.kernels, self.strides, strict=True):
            sizes.append((sizes[-1] - (1 if self.padding == "same" else kernel)) // stride + 1)
        return sizes

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {key: field.default for key, field in cls.model_fields.items()}

    @classmethod
    def _tidy(cls, key: str, value: Any) -> Any:
        if key not in cls.model_fields:
            raise unknown_name("setting", key, cls.model_fields)
        if key == "env" and callable(value):
            return factory_name(register_factory(value))
        kind = cls.model_fields[key].annotation
        if isinstance(value, bool) and kind is not bool:
            raise InputError(f"{key} is not a yes-or-no setting, got {value!r}.")
        if not isinstance(value, str):
            return value
        if get_origin(kind) is Literal:
            return value.lower()
        if kind in (int, int | None) and "e" in value.lower():  # YAML reads 1e3 as text
            try:
                return float(value)
            except ValueError:
                pass
        return None if value.lower() == "none" else value

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not len(self.filters) == len(self.kernels) == len(self.strides):
            raise ValueError("filters, kernels and strides need one entry for each convolution")
        if self.has_convolutions and min(self.map_sizes()) < 1:
            raise ValueError(f"kernels {list(self.kernels)} do not fit the picture with padding 'valid'")
        if self.has_convolutions:
            widest = max(side**2 * n for side, n in zip(self.map_sizes()[1:], self.filters, strict=True))
            if self.batch_size * widest > MAX_ACTIVATIONS:
                raise ValueError(f"batch_size × a convolution's outputs may be at most {MAX_ACTIVATIONS:,}")
        if self.extractors * (self.features + self.reservoir * self.has_reservoir) > MAX_FEATURES:
            raise ValueError(f"extractors × (features + reservoir) may be at most {MAX_FEATURES:,}")
        if self.population * self.episodes > MAX_EPISODES_A_GENERATION:
            raise ValueError(f"population × episodes may be at most {MAX_EPISODES_A_GENERATION:,}")
        if self.step_size_rule == "tpa" and self.population < 4:
            raise ValueError("step_size_rule 'tpa' needs a population of at least 4")
        if self.recipe == "imitate" and not self.uses_simulator:
            raise ValueError(f"the teacher of recipe 'imitate' drives only {CAR_RACING} with no options")
        return self


def _describe(problem: Any) -> str:
    if not problem["loc"]:
        return f"Bad settings: {problem['ctx']['error']}."
    return f"Bad setting {problem['loc'][0]}: {problem['msg']}, got {str(problem['input'])[:80]!r}."
