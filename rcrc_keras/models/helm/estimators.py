"""The ELM, the H-ELM and the encoders as scikit-learn estimators.

Input is rows × features, or images, which are flattened. It is read in chunks, so it may be a memory map.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from rcrc_keras.errors import InputError
from rcrc_keras.models.helm.elm import output_layer
from rcrc_keras.models.helm.encoder import fit_encoder
from rcrc_keras.models.helm.estimator_base import NetworkEstimator, input_errors
from rcrc_keras.models.helm.prototypes import fit_prototypes
from rcrc_keras.models.helm.rows import scale_input
from rcrc_keras.models.helm.settings import MAX_TARGETS, check_widths
from rcrc_keras.models.helm.tuning import SHARPNESS, chosen_layer, sharpness, some_rows

# The settings of the H-ELM's authors. They suit images, and several times more rows than nodes.
PUBLISHED_ENCODER: dict[str, Any] = {"scaling": "images", "published": True, "l1": 1e-3, "iterations": 50}
PUBLISHED_HEAD: dict[str, Any] = {"activation": "orthogonal", "gain": 0.8, "penalty": 2**-30}


@dataclass(eq=False, repr=False)
class _ELM(NetworkEstimator):
    nodes: int = 1000
    _: KW_ONLY
    activation: str = "tanh"
    gain: float | None = 1.0
    penalty: float | None = 1.0
    scaling: str = "range"
    seed: int = 0


@dataclass(eq=False, repr=False)
class _Autoencoders(NetworkEstimator):
    hidden: Sequence[int] = (400, 100)
    _: KW_ONLY
    l1: float = 1e-3
    iterations: int = 10
    published: bool = False
    scaling: str = "range"
    seed: int = 0


@dataclass(eq=False, repr=False)
class _HELM(_ELM, _Autoencoders):
    """The settings of both. A dataclass starts from its last base, so `hidden` comes before `nodes`."""


class _Supervised(NetworkEstimator):
    def _fit(self, x: np.ndarray, targets: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        """Returns the leave-one-out predictions of the rows `left_out`."""
        settings = self._settings()
        check_widths(x.shape[1], *settings.hidden, settings.nodes, targets.shape[1])
        rows, network = scale_input(x, settings.scaling)
        encoder, rows = fit_encoder(rows, settings)
        hidden, self.gain_, self.penalty_ = chosen_layer(rows, targets, settings)
        output, predictions = output_layer(rows, hidden, targets, self.penalty_, left_out)
        self._adopt(network([*encoder, hidden, output]))
        return predictions


class _Classifier(ClassifierMixin, _Supervised):
    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._validated(X, y)
        with input_errors():
            check_classification_targets(y)
        classes, indices = np.unique(y, return_inverse=True)
        if len(y) * len(classes) > MAX_TARGETS:
            raise InputError(
                f"y has {len(classes):,} classes in {len(y):,} rows, and their product may be at most "
                f"{MAX_TARGETS:,}. For a quantity, use a regressor."
            )
        targets = np.where(indices[:, None] == np.arange(len(classes)), np.int8(1), np.int8(-1))
        some = some_rows(len(y), min(max(len(y) // 100, 200), 1000))  # a small share of the cost of the fit
        self.sharpness_ = sharpness(self._fit(X, targets, some), targets[some] > 0)
        self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """A score near 1 or −1 for each class. With two classes, only the second one's."""
        scores = self._outputs(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """A softmax of the scores, calibrated on leave-one-out predictions of the training rows.

        Args:
            X: Rows, or images.
        """
        return softmax(self._outputs(X) * getattr(self, "sharpness_", SHARPNESS), axis=1)


class _Regressor(RegressorMixin, _Supervised):
    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._validated(X, y, multi_output=True, y_numeric=True)
        with input_errors():
            targets = y.astype(np.float64).reshape(len(y), -1)
        self._fit(X, targets, np.arange(0))
        self.flat_output_ = y.ndim == 1
        return self

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X)
        return outputs[:, 0] if self.flat_output_ else outputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class _Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NetworkEstimator):
    def transform(self, X: Any) -> np.ndarray:
        return self._outputs(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.network_.layers[-1].bias)


class ELMClassifier(_Classifier, _ELM):
    """argmax of h(x)·β, where h is an untrained hidden layer and β is ridge-fitted to targets of ±1.

    Like the other estimators, it has scikit-learn's methods, and `model_` is its `keras.Model`.

    Args:
        nodes: The size of the hidden layer.
        activation: "tanh", "rbf" (normalised radial-basis nodes on k-means centres, at most one a row), or
            "orthogonal" (the published H-ELM's nearly linear tanh layer, which needs a tiny `penalty`).
        gain: How sharply the hidden nodes respond. With None, it is chosen by leave-one-out error.
        penalty: The ridge penalty on β. With None, it is chosen likewise.
        scaling: "range" (each column by its range), "images" (each row to mean 0 and variance 1) or "none".
        seed: Fixes the random weights.

    Example:
        >>> x, y = sklearn.datasets.load_iris(return_X_y=True)
        >>> rc.ELMClassifier(100).fit(x, y).predict_proba(x[:2]).round(1)
        array([[1., 0., 0.],
               [1., 0., 0.]])
    """


@dataclass(eq=False, repr=False)
class ELMRegressor(_Regressor, _ELM):
    """h(x)·β, where h is an untrained hidden layer and β is ridge-fitted to one or more targets.

    By default it chooses its own gain and penalty on up to 1,500 rows, and keeps them as `gain_` and
    `penalty_`. Above 5,000 rows, the gain is 1.

    Args:
        nodes, activation, gain, penalty, scaling, seed: As for `ELMClassifier`.

    Example:
        >>> x, y = sklearn.datasets.load_diabetes(return_X_y=True)
        >>> round(rc.ELMRegressor().fit(x[:300], y[:300]).score(x[300:], y[300:]), 1)
        0.5
    """

    _: KW_ONLY
    gain: float | None = None
    penalty: float | None = None


class HELMClassifier(_Classifier, _HELM):
    """An `ELMClassifier` on the features of a `HELMEncoder`.

    Args:
        hidden, l1, iterations, published: As for `HELMEncoder`.
        nodes, activation, gain, penalty, scaling, seed: As for `ELMClassifier`.

    Example:
        >>> x, y = sklearn.datasets.load_digits(return_X_y=True)
        >>> rc.HELMClassifier(hidden=(60,), nodes=300).fit(x[10:], y[10:]).predict(x[:5])
        array([0, 1, 2, 3, 4])
    """

    @classmethod
    def stacked(cls, encoder: HELMEncoder, head: ELMClassifier) -> Self:
        """Join a fitted encoder and a classifier fitted to its features, without fitting either again.

        Args:
            encoder: The first part.
            head: The second part.
        """
        stack = cls(**head.get_params() | encoder.get_params())
        stack.classes_, stack.sharpness_ = head.classes_, getattr(head, "sharpness_", SHARPNESS)
        return stack._adopt(encoder.network_.then(*head.network_.layers))


@dataclass(eq=False, repr=False)
class HELMRegressor(_Regressor, _HELM):
    """An `ELMRegressor` on the features of a `HELMEncoder`.

    Args:
        hidden, l1, iterations, published: As for `HELMEncoder`.
        nodes, activation, gain, penalty, scaling, seed: As for `ELMRegressor`.

    Example:
        >>> x, y = sklearn.datasets.load_diabetes(return_X_y=True)
        >>> round(rc.HELMRegressor().fit(x[:300], y[:300]).score(x[300:], y[300:]), 1)
        0.5
    """

    _: KW_ONLY
    gain: float | None = None
    penalty: float | None = None


class HELMEncoder(_Encoder, _Autoencoders):
    """Stacked FISTA autoencoders: `hidden[-1]` features, within about 0..1, that are affine in the input.

    Args:
        hidden: The width of each autoencoder, in order.
        l1: Their lasso penalty.
        iterations: Their FISTA steps.
        published: Use the authors' autoencoder, which does not centre its input and needs more iterations.
        scaling, seed: As for `ELMClassifier`.

    Example:
        >>> rc.HELMEncoder(hidden=(40, 10)).fit_transform(sklearn.datasets.load_digits().images).shape
        (1797, 10)
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        settings, X = self._settings(), self._validated(X)
        check_widths(X.shape[1], *settings.hidden)
        rows, network = scale_input(X, settings.scaling)
        layers, _ = fit_encoder(rows, settings)
        return self._adopt(network(layers))


@dataclass(eq=False, repr=False)
class PrototypeEncoder(_Encoder):
    """Ours: `features` numbers in 0..1 that say which of `prototypes` k-means centres a row is near.

    The centres are found in the first `components` principal components, without labels. It suits data
    with fewer distinct states than prototypes, and discards whatever varies within a state.

    Args:
        features: The numbers in a code.
        prototypes: The k-means centres.
        components: The principal components in which they are found.
        scaling, seed: As for `ELMClassifier`.

    Example:
        >>> rc.PrototypeEncoder(3).fit_transform(sklearn.datasets.load_digits().images).shape
        (1797, 3)
    """

    features: int = 3
    _: KW_ONLY
    prototypes: int = 64
    components: int = 36
    scaling: str = "range"
    seed: int = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        settings = self._settings()
        rows, network = scale_input(self._validated(X), settings.scaling)
        return self._adopt(network(fit_prototypes(rows, settings)))
