"""The settings of the retina, which has those of the sine extractor too."""

from typing import Literal

from rcrc_keras.models.extractors.sine.settings import SineSettings
from rcrc_keras.settings.groups import setting


class RetinaSettings(SineSettings):
    retina_sees: Literal["colours", "outlines"] = setting(
        "colours", "The picture itself, or only how sharply its colours change"
    )
    retina_filters: int = setting(16, "Random filters", ge=2, le=64)
    retina_patterns: int = setting(8, "Cosine patterns along each side of a picture", ge=1, le=16)
    retina_readings: int = setting(96, "Principal components that are kept of the pictures", ge=1, le=1024)
    retina_focus: int | None = setting(
        None, "The sine units draw mostly on this many leading components; by default on all alike", ge=1
    )
    retina_products: bool = setting(
        False, "Also read each component, and its change, times each input of the last action"
    )

    def used(self) -> set[str]:
        return super().used() | {"image_size"}
