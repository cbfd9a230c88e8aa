"""The settings of CMA-ES."""

from typing import Literal, Self

from pydantic import model_validator

from rcrc_keras.settings.groups import EpisodeSettings, setting


class CmaSettings(EpisodeSettings):
    sigma: float = setting(0.1, "First spread of the candidates' weights", gt=0, le=100)
    step_size_rule: Literal["csa", "tpa"] = setting("csa", "Cumulative or two-point adaptation")
    covariance: Literal["full", "diagonal"] = setting("full", "The form of the covariance matrix")
    components: int | None = setting(None, "Search this many whitened principal components", ge=1)
    weight_decay: float = setting(0.0, "Score lost for each unit of mean squared weight", ge=0)

    @model_validator(mode="after")
    def _check_rule(self) -> Self:
        if self.step_size_rule == "tpa" and self.population < 4:
            raise ValueError("step_size_rule 'tpa' needs a population of at least 4")
        return self
