"""The settings of the natural policy gradient."""

from pydantic import PositiveFloat

from rcrc_keras.settings.groups import EpisodeSettings, setting


class GradientSettings(EpisodeSettings):
    sigma: float = setting(0.1, "First noise on the logits", gt=0, le=100)
    step_size: float = setting(0.3, "RMS change of logits in an update, in sigmas", gt=0, le=10)
    half_life: float | None = setting(None, "Generations that halve step_size and sigma²", gt=0)
    discount: float = setting(0.98, "Discount for each frame", gt=0, lt=1)
    trace_decay: float = setting(0.9, "λ of the advantage estimate, for each frame", ge=0, le=1)
    damping: float = setting(1.0, "Ridge penalty, relative to the features' variance", gt=0)
    smoothing: float = setting(0.0, "Penalty on an update's change from step to step", ge=0, le=100)
    averaging: float = setting(0.8, "Decay of the running mean of readouts", ge=0, lt=1)
    initial_logits: tuple[float, ...] | None = setting(None, "The readout's first bias")
    noise_shape: tuple[PositiveFloat, ...] | None = setting(None, "A factor on sigma for each logit")
    drought_frames: int = setting(5, "Frames with no positive reward that begin a drought", ge=1)
    drought_cost: float = setting(0.0, "What each frame of a drought costs in training", ge=0)

    @property
    def watches_droughts(self) -> bool:
        return bool(self.drought_cost or self.patience)

    def used(self) -> set[str]:
        return super().used() - (set() if self.drought_cost else {"drought_frames"})
