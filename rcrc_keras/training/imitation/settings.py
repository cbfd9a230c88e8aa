"""The settings of learning from a teacher."""

from rcrc_keras.settings.groups import EpisodeSettings, setting
from rcrc_keras.training.gradient.settings import GradientSettings


class ImitationSettings(GradientSettings):
    sigma: float = setting(0.1, "Drifting noise on the student's logits", gt=0, le=100)
    teacher_generations: int = setting(100, "CMA-ES generations for the teacher", ge=1, le=10_000)
    ridge: float = setting(1e-6, "Ridge penalty for each sample, also in `fit_readout`", gt=0)
    polish_after: int | None = setting(
        None, "Later generations use the policy gradient, on reward alone", ge=1
    )

    def used(self) -> set[str]:
        polishing = GradientSettings.model_fields.keys() - EpisodeSettings.model_fields.keys() - {"sigma"}
        return super().used() - (set() if self.polish_after else polishing)
