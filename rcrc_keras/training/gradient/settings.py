"""The settings of the natural policy gradient."""

from pydantic import PositiveFloat

from rcrc_keras.settings.groups import EpisodeSettings, setting


class GradientSettings(EpisodeSettings):
    generation_frames: int | None = setting(
        None, "Play up to 16 times the episodes, to get this many frames at first", ge=1
    )
    sigma: float = setting(
        0.1, "First noise on the logits; for choices, the softmax's temperature", gt=0, le=100
    )
    noise_shape: tuple[PositiveFloat, ...] | None = setting(None, "A factor on sigma for each logit")
    noise_rate: float = setting(0.0, "How fast a Box's noise follows its own gradient", ge=0, le=10)
    initial_logits: tuple[float, ...] | None = setting(None, "The readout's first bias")
    stickiness: float = setting(
        0.0, "For choices: a new readout's lead for the last one, in sigmas; needs model `retina`", ge=0, le=8
    )
    step_size: float = setting(0.3, "RMS change of the logits in an update, in sigmas", gt=0, le=10)
    step_decay: float | None = setting(None, "step_size² is divided by 1 + generation / step_decay", gt=0)
    half_life: float | None = setting(None, "Generations that halve step_size and sigma²", gt=0)
    discount: float = setting(0.98, "Discount for each frame", gt=0, lt=1)
    trace_decay: float = setting(0.9, "λ of the advantage estimate, for each frame", ge=0, le=1)
    advantage_limit: float = setting(5.0, "Standard deviations at which advantages are clipped", gt=0)
    damping: float = setting(1.0, "Ridge penalty on an update, relative to the features' variance", gt=0)
    critic_damping: float = setting(0.03, "The same for the critic", gt=0)
    early_damping: float = setting(0.0, "Both are multiplied by 1 + early_damping / generation²", ge=0)
    critic_features: int = setting(
        0, "Further random features for the critic, with model `sine` or `retina`", ge=0, le=4096
    )
    memory: float = setting(
        0.8, "Share of the earlier generations' feature statistics that is kept", ge=0, lt=1
    )
    smoothing: float = setting(0.0, "Penalty on an update's change from step to step", ge=0, le=100)
    pull_back: float = setting(
        0.0, "Share of the logits' excess over their range that an update undoes", ge=0, le=1
    )
    averaging: float = setting(0.8, "Decay of the running mean of readouts, which is the agent", ge=0, lt=1)
    curiosity: int = setting(
        0, "Generations for which to seek unusual readings, if rewards say nothing", ge=0
    )
    drought_frames: int = setting(5, "Frames with no positive reward that begin a drought", ge=1)
    drought_cost: float = setting(0.0, "What each frame of a drought costs in training", ge=0)
    enough_reward: float | None = setting(
        None, "Sum of positive rewards after which the rest of an episode teaches nothing", gt=0
    )

    @property
    def watches_droughts(self) -> bool:
        return bool(self.drought_cost or self.patience)

    def used(self) -> set[str]:
        return super().used() - (set() if self.drought_cost else {"drought_frames"})
