"""The setting that holds a user's own Keras model."""

from typing import Annotated, ClassVar, Self

from pydantic import InstanceOf, PlainSerializer, model_validator

from rcrc_keras.models.extractors.supplied.snapshot import Snapshot
from rcrc_keras.settings.groups import ExtractorSettings, setting

type Named = Annotated[InstanceOf[Snapshot], PlainSerializer(repr, when_used="json")]


class SuppliedSettings(ExtractorSettings):
    refused: ClassVar[set[str]] = {"extractors", "features", "filters", "kernels", "reservoir", "strides"}

    extractor: Named | None = setting(
        None, "Your own frozen Keras model or its file, a recurrent cell, or a list of one of each"
    )

    def used(self) -> set[str]:
        return super().used() - {"precision"}

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if self.extractor and self.model != "supplied":
            raise ValueError(f"extractor takes the place of model {self.model!r}, so give only one of them")
        if self.model == "supplied" and not self.extractor:
            raise ValueError("model 'supplied' needs your Keras model as the setting extractor")
        return self
