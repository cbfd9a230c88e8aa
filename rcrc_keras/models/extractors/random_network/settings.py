"""The settings of the random CNN and the reservoir."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rcrc_keras.settings.groups import ExtractorSettings, setting

MAX_FEATURES = 8192
Layers = tuple[Annotated[int, Field(ge=1, le=1024)], ...]
OF_CONVOLUTIONS = {"filters", "kernels", "strides", "padding", "conv_scale"}
_OF_RESERVOIR = {"reservoir", "input_scale", "leak_rate", "sparsity", "spectral_radius"}


class NetworkSettings(ExtractorSettings):
    filters: Layers = setting((32, 64, 128), "Channels of each convolution", min_length=1, max_length=8)
    kernels: Layers = setting((31, 14, 6), "Kernel side of each convolution")
    strides: Layers = setting((2, 2, 2), "Stride of each convolution")
    padding: Literal["same", "valid"] = setting("same", "Padding of the convolutions")
    features: int = setting(512, "Units of the dense layer", ge=1, le=4096)
    reservoir: int = setting(512, "Units of the reservoir", ge=1, le=4096)
    extractors: int = setting(1, "Independent copies of the fixed network, side by side", ge=1, le=16)
    scaling: Literal["fixed", "fan_in"] = setting("fixed", "`fan_in` divides each scale by √inputs")
    conv_scale: float = setting(0.06, "Standard deviation of the convolution weights", gt=0, le=100)
    dense_scale: float = setting(0.06, "Standard deviation of the dense weights", gt=0, le=100)
    input_scale: float = setting(0.06, "Standard deviation of the reservoir's input weights", gt=0, le=100)
    leak_rate: float = setting(0.8, "Share of the reservoir's state that each step replaces", gt=0, le=1)
    sparsity: float = setting(0.8, "Share of zeros in the recurrent matrix", ge=0, lt=1)
    spectral_radius: float = setting(0.95, "Spectral radius of the recurrent matrix", ge=0, le=100)

    @property
    def has_reservoir(self) -> bool:
        return self.model in ("rcrc", "dense_esn")

    @property
    def has_convolutions(self) -> bool:
        return self.model in ("rcrc", "visual")

    def map_sizes(self) -> list[int]:
        """The side of the picture, then of each convolution's output."""
        sizes = [self.image_size]
        for kernel, stride in zip(self.kernels, self.strides, strict=True):
            sizes.append((sizes[-1] - (1 if self.padding == "same" else kernel)) // stride + 1)
        return sizes

    def used(self) -> set[str]:
        absent = (
            () if self.has_reservoir else _OF_RESERVOIR,
            () if self.has_convolutions else OF_CONVOLUTIONS,
        )
        return super().used().difference(*absent)

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if not len(self.filters) == len(self.kernels) == len(self.strides):
            raise ValueError("filters, kernels and strides need one entry for each convolution")
        if self.has_convolutions and min(self.map_sizes()) < 1:
            raise ValueError(f"kernels {list(self.kernels)} do not fit the picture with padding 'valid'")
        if self.extractors * (self.features + self.reservoir * self.has_reservoir) > MAX_FEATURES:
            raise ValueError(f"extractors × (features + reservoir) may be at most {MAX_FEATURES:,}")
        return self
