"""The ranges of the ELM family's settings. The upper limits keep a slip from exhausting memory."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rcrc_keras.errors import InputError, unknown_name

Nodes = Annotated[int, Field(ge=1, le=30_000)]  # the solve holds two nodes × nodes matrices: 14 GB at the top
Width = Annotated[int, Field(ge=1, le=10_000)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=20)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Activation = Literal["tanh", "rbf", "orthogonal"]
MAX_WEIGHTS = 500_000_000  # 4 GB, which a saved file can hold
MAX_TARGETS = 2_000_000_000  # rows × classes


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        for name in values:
            if name not in cls.model_fields:
                raise unknown_name("setting", name, cls.model_fields)
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            raise InputError(f"{name}: {problem['msg']}, got {values[name]!r}.") from None


class EstimatorSettings(Settings):
    """Every estimator's arguments. The defaults only stand in for those that an estimator lacks."""

    seed: int
    scaling: Literal["range", "images", "none"]
    hidden: Widths = ()
    l1: NonNegative = 0
    iterations: Annotated[int, Field(ge=1, le=100_000)] = 1
    published: bool = False
    nodes: Nodes = 1
    activation: Activation = "tanh"
    gain: Positive | None = 1
    penalty: NonNegative | None = 0
    features: Width = 1
    prototypes: Annotated[int, Field(ge=1, le=2000)] = 1
    components: Width = 1


def check_widths(*widths: int) -> None:
    """Layers of these widths, from the input's on, may each be in range and still be too much together."""
    weights = sum(inputs * outputs for inputs, outputs in pairwise(widths))
    if weights > MAX_WEIGHTS:
        raise InputError(
            f"Layers of {' → '.join(f'{width:,}' for width in widths)} make {weights:,} weights; "
            f"the limit is {MAX_WEIGHTS:,}. Use fewer columns, or smaller `hidden` or `nodes`."
        )
