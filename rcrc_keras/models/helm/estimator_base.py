"""What the scikit-learn estimators share: checking input, running the Keras model, saving and loading."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from rcrc_keras.errors import InputError
from rcrc_keras.models.helm import estimator_file
from rcrc_keras.models.helm.network import Network
from rcrc_keras.models.helm.settings import EstimatorSettings

# Data of these types is used where it lies, so a memory map is never loaded whole.
_UNCOPIED = (np.float64, np.float32, np.float16, np.uint8, np.int8, np.uint16, np.int16, np.int32, np.int64)


@contextmanager
def input_errors() -> Iterator[None]:
    """scikit-learn's own messages already name the cause."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


class NetworkEstimator(BaseEstimator):
    network_: Network

    @property
    def model_(self) -> Any:
        """The keras.Model that makes the predictions, built on first use. It takes flat, unscaled rows."""
        check_is_fitted(self)
        return self.network_.model

    def save(self, path: str | Path) -> None:
        """Write a .keras file, which `load` and Keras's own `load_model` both open.

        Args:
            path: A name that ends in .keras.
        """
        check_is_fitted(self)
        description = estimator_file.Description(
            format=estimator_file.FORMAT,
            estimator=type(self).__name__,
            settings=self._settings().model_dump(exclude_unset=True),
            feature_names=_listed(getattr(self, "feature_names_in_", None)),
            classes=_listed(getattr(self, "classes_", None)),
            flat_output=getattr(self, "flat_output_", False),
            sharpness=getattr(self, "sharpness_", None),
        )
        estimator_file.write(path, self.network_, description)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a saved estimator. This runs no code from its file.

        Args:
            path: What `save` wrote.
        """
        network, saved = estimator_file.read(path, cls.__name__)
        with input_errors():
            settings = EstimatorSettings.checked(saved.settings).model_dump(exclude_unset=True)
            estimator = cls().set_params(**settings)._adopt(network)
        if saved.feature_names is not None:
            estimator.feature_names_in_ = np.array(saved.feature_names, object)
        if saved.classes is not None:
            estimator.classes_ = np.array(saved.classes)
        if saved.sharpness is not None:
            estimator.sharpness_ = saved.sharpness
        estimator.flat_output_ = saved.flat_output
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def _adopt(self, network: Network) -> Self:
        self.network_ = network
        self.n_features_in_ = len(network.layers[0].kernel)
        return self

    def _settings(self) -> EstimatorSettings:
        return EstimatorSettings.checked(self.get_params())

    def _validated(self, x: Any, y: Any = "no_validation", reset: bool = True, **checks: Any) -> Any:
        with input_errors():
            if not hasattr(x, "shape"):
                x = np.asarray(x)
            if len(x.shape) > 2 and not issparse(x):  # images
                x = np.reshape(x, (x.shape[0], np.prod(x.shape[1:])))
            return validate_data(self, x, y, reset=reset, dtype=_UNCOPIED, **checks)

    def _outputs(self, x: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.network_.predict(self._validated(x, reset=False))


def _listed(values: np.ndarray | None) -> list[Any] | None:
    return None if values is None else values.tolist()
