"""The settings of CMA-ES."""

from typing import Literal, Self

from pydantic import PositiveFloat, model_validator

from rcrc_keras.settings.groups import EpisodeSettings, setting


class CmaSettings(EpisodeSettings):
    sigma: float = setting(0.1, "First spread of the candidates' weights", gt=0, le=100)
    step_size_rule: Literal["csa", "tpa"] = setting("csa", "Cumulative or two-point adaptation")
    covariance: Literal["full", "diagonal"] = setting("full", "The form of the covariance matrix")
    components: int | None = setting(None, "Search this many whitened principal components", ge=1)
    whiten: int | None = setting(
        None, "Search all weights, from a covariance that whitens this many principal components", ge=1
    )
    survey_patience: int | None = setting(
        None, "In place of `patience`, for the random play before the search", ge=1
    )
    first_bias: tuple[float, ...] | None = setting(None, "The logits that the search starts from")
    logit_spreads: tuple[PositiveFloat, ...] | None = setting(None, "A factor on sigma for each logit")
    mirrored: bool = setting(False, "Candidates come in opposite pairs")
    mean_step: float = setting(
        1.0, "Share of the way to the best candidates that the mean moves", ge=0.01, le=1
    )
    slowing: float | None = setting(None, "Generations that halve mean_step", ge=1)
    cooling: float | None = setting(None, "Generations that halve sigma, on top of its own rule", ge=1)
    running_mean: float = setting(
        0.0, "Decay of the running mean of the search's means, which is the agent", ge=0, lt=1
    )
    weight_decay: float = setting(0.0, "Score lost for each unit of mean squared weight", ge=0)

    def used(self) -> set[str]:
        return super().used() - ({"whiten"} if self.components else set())

    @model_validator(mode="after")
    def _check_rule(self) -> Self:
        if self.step_size_rule == "tpa" and self.population < 4:
            raise ValueError("step_size_rule 'tpa' needs a population of at least 4")
        return self
