"""The settings of the world model. Its networks have the original's sizes; its training is far shorter."""

from typing import ClassVar, Self

from pydantic import model_validator

from rcrc_keras.settings.groups import ExtractorSettings, setting

IMAGE_SIZE = 64
FILTERS, KERNEL, STRIDE = (32, 64, 128, 256), 4, 2
CODE_SIZE = 1024  # what those convolutions leave of a picture


class WorldSettings(ExtractorSettings):
    refused: ClassVar[set[str]] = {"extractors", "features", "reservoir"}

    latents: int = setting(32, "Numbers that the VAE makes of a picture", ge=1, le=256)
    lstm_units: int = setting(256, "Units of the MDN-RNN", ge=1, le=1024)
    world_episodes: int = setting(3000, "Episodes of random play that both learn from", ge=1, le=100_000)
    world_batch: int = setting(100, "Pictures, or stretches of play, in each of their updates", ge=2, le=1024)
    vae_steps: int = setting(10_000, "Updates of the VAE", ge=1, le=10_000_000)
    rnn_steps: int = setting(2000, "Updates of the MDN-RNN", ge=1, le=10_000_000)

    @property
    def has_memory(self) -> bool:
        """`vae` is the original's V model."""
        return self.model == "world"

    def used(self) -> set[str]:
        return super().used() - (set() if self.has_memory else {"lstm_units", "rnn_steps"})

    @model_validator(mode="after")
    def _check_world(self) -> Self:
        """As a part of `Config`, this also sees the choice of learner."""
        if self.model not in ("world", "vae"):
            return self
        if self.image_size != IMAGE_SIZE:
            raise ValueError(f"model {self.model!r} needs an image_size of {IMAGE_SIZE}")
        if getattr(self, "search", "cma") != "cma" or getattr(self, "recipe", "") == "imitate":
            raise ValueError(f"model {self.model!r} trains only with CMA-ES, as in the recipe 'paper'")
        return self
