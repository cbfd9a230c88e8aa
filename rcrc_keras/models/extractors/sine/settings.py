"""The settings of the sine extractor. It shares its keys, and so their defaults, with the random network."""

from typing import ClassVar

from rcrc_keras.settings.groups import ExtractorSettings, setting


class SineSettings(ExtractorSettings):
    refused: ClassVar[set[str]] = {"extractors", "leak_rate", "scaling", "sparsity"}

    features: int = setting(512, "Sine units", ge=1, le=4096)
    dense_scale: float = setting(0.06, "Typical length of a sine unit's weights", gt=0, le=100)
    reservoir: int = setting(512, "Units of the reservoir; 0 for no memory", ge=0, le=4096)
    input_scale: float = setting(0.06, "Length of a reservoir unit's weights on the readings", gt=0, le=100)
    spectral_radius: float = setting(0.95, "Spectral radius of the recurrent matrix", ge=0, le=100)

    def used(self) -> set[str]:
        idle = {"image_size", "precision", *(() if self.reservoir else ("input_scale", "spectral_radius"))}
        return super().used() - idle
