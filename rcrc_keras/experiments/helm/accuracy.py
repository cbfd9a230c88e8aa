"""Encoders scored by a classifier on their features: Tables 1 and 2, Figures 3 and 5, and our encoder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix, recall_score
from sklearn.preprocessing import MinMaxScaler

from rcrc_keras.envs.maze.goal_maze import GoalMaze
from rcrc_keras.envs.maze.oracle import CLASSES, labelled_images
from rcrc_keras.experiments.helm.paper import TABLE_1, TABLE_2
from rcrc_keras.models.helm.estimators import (
    PUBLISHED_ENCODER,
    PUBLISHED_HEAD,
    ELMClassifier,
    HELMEncoder,
    PrototypeEncoder,
)
from rcrc_keras.models.helm.network import standardise_rows
from rcrc_keras.progress import progress_bar
from rcrc_keras.seeds import stream

LABELS = "value iteration on the true cells"
_TABLE_2_FIRST_LAYER = 400
_PUBLISHED = PUBLISHED_HEAD | {"scaling": "none"}
_RADIAL = {"activation": "rbf", "nodes": 128, "scaling": "none"}


@dataclass(frozen=True)
class Task:
    """The paper's classification task: as many test images as training images, with the same labels."""

    train: np.ndarray
    test: np.ndarray
    labels: np.ndarray
    seed: int

    @classmethod
    def draw(cls, per_cell: int, seed: int, test_set: str = "test", noise: float = 0.1) -> Task:
        maze = GoalMaze(noise=noise)
        train, labels = labelled_images(maze, per_cell, stream(seed, "maze images", "train"))
        test, _ = labelled_images(maze, per_cell, stream(seed, "maze images", test_set))
        return cls(train, test, labels, seed)

    def through(self, encode: Callable[[np.ndarray], Any]) -> Task:
        return replace(self, train=np.asarray(encode(self.train)), test=np.asarray(encode(self.test)))

    def predictions(self, **classifier: Any) -> np.ndarray:
        head = ELMClassifier(seed=self.seed, **classifier).fit(self.train, self.labels)
        # Hundreds of classifiers each predict once here, too little to repay building their Keras models.
        return head.network_(self.test.astype(np.float64)).argmax(axis=1)

    def accuracy(self, **classifier: Any) -> float:
        return 100 * float(np.mean(self.predictions(**classifier) == self.labels))


def paper_scores(seeds: Sequence[int], per_cell: int, nodes: int) -> pd.DataFrame:
    """A row for each seed and each encoder of Tables 1 and 2, with accuracy and recall by class in %."""
    shapes = sorted({*TABLE_1, *((_TABLE_2_FIRST_LAYER, size) for size in TABLE_2["H-ELM"])}, reverse=True)
    rows = []
    for seed in progress_bar(seeds, desc="Tables 1 and 2"):
        task = Task.draw(per_cell, seed)
        firsts = {width: _autoencoded(task, width, "images") for width in {first for first, _ in shapes}}
        encoded = {
            ("H-ELM", first, size): _autoencoded(firsts[first], size, "none") for first, size in shapes
        }
        encoded |= {("PCA", 0, size): part for size, part in _principal(task, list(TABLE_2["PCA"])).items()}
        for names, features in encoded.items():
            predicted = features.predictions(nodes=nodes, **_PUBLISHED)
            recall = 100 * recall_score(task.labels, predicted, average=None)
            rows.append((seed, *names, 100 * np.mean(predicted == task.labels), *recall))
    return pd.DataFrame(rows, columns=["seed", "encoder", "first_layer", "features", "accuracy", *CLASSES])


def table_1(scores: pd.DataFrame) -> pd.DataFrame:
    table = spread(scores[scores["encoder"] == "H-ELM"], ["first_layer", "features"]).loc[list(TABLE_1)]
    table.insert(0, "quoted", list(TABLE_1.values()))
    return table


def table_2(scores: pd.DataFrame) -> pd.DataFrame:
    quoted = {(size, encoder): TABLE_2[encoder][size] for size in TABLE_2["PCA"] for encoder in TABLE_2}
    table = spread(_of_table_2(scores), ["features", "encoder"]).loc[list(quoted)]
    table.insert(0, "quoted", list(quoted.values()))
    return table


def recall_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Table 2's mean recall by class, in %."""
    return _of_table_2(scores).groupby(["features", "encoder"])[list(CLASSES)].mean().iloc[::-1]


def confusion(seed: int, per_cell: int, nodes: int) -> pd.DataFrame:
    """Figure 3 for the 400-100 encoder: predicted classes down, true classes across."""
    task = _autoencoded(_autoencoded(Task.draw(per_cell, seed), 400, "images"), 100, "none")
    counts = confusion_matrix(task.labels, task.predictions(nodes=nodes, **_PUBLISHED)).T
    return pd.DataFrame(counts, pd.Index(CLASSES, name="predicted"), pd.Index(CLASSES, name="true"))


def eigenvalues(seed: int, per_cell: int) -> np.ndarray:
    """Figure 5: the variance along each principal component of the training images."""
    return np.linalg.eigvalsh(np.cov(Task.draw(per_cell, seed).train, rowvar=False))[::-1]


def few_feature_scores(seeds: Sequence[int], sizes: Sequence[int], per_cell: int, nodes: int) -> pd.DataFrame:
    """Our encoder and PCA, each under two classifiers, to show how much is due to the encoder."""
    rows = []
    for seed in progress_bar(seeds, desc="Few features"):
        task = Task.draw(per_cell, seed)
        for size, principal in _principal(task, sizes).items():
            ours = task.through(PrototypeEncoder(size, seed=seed).fit(task.train).network_)
            for encoder, features in (("prototypes (ours)", ours), ("PCA", principal)):
                rows.append((seed, size, encoder, "published", features.accuracy(nodes=nodes, **_PUBLISHED)))
                rows.append((seed, size, encoder, "radial-basis", features.accuracy(**_RADIAL)))
    return pd.DataFrame(rows, columns=["seed", "features", "encoder", "classifier", "accuracy"])


def noisy_scores(seeds: Sequence[int], noises: Sequence[float], per_cell: int, nodes: int) -> pd.DataFrame:
    """Three encoders under the default classifier, at each noise variance."""
    rows = []
    for seed, noise in progress_bar(list(product(seeds, noises)), desc="Noisy classification"):
        task = Task.draw(per_cell, seed, noise=noise)
        encoders = {
            "H-ELM 400-100, published": HELMEncoder(seed=seed, **PUBLISHED_ENCODER),
            "H-ELM 400-100, our defaults": HELMEncoder(seed=seed),
            "3 prototype features (ours)": PrototypeEncoder(seed=seed),
        }
        for name, encoder in encoders.items():
            features = task.through(encoder.fit(task.train).network_)
            rows.append((seed, noise, name, features.accuracy(nodes=nodes)))
    return pd.DataFrame(rows, columns=["seed", "noise", "encoder", "accuracy"])


def _autoencoded(task: Task, width: int, scaling: str) -> Task:
    """One layer at a time, so that encoders with the same first layer share it."""
    encoder = HELMEncoder((width,), seed=task.seed, **PUBLISHED_ENCODER).set_params(scaling=scaling)
    return task.through(encoder.fit(task.train).network_)


def _principal(task: Task, sizes: Sequence[int]) -> dict[int, Task]:
    """Leading components, with the H-ELM's own scaling before and after."""
    task = task.through(standardise_rows)
    task = task.through(PCA(max(sizes), svd_solver="covariance_eigh").fit(task.train).transform)
    task = task.through(MinMaxScaler().fit(task.train).transform)
    return {size: replace(task, train=task.train[:, :size], test=task.test[:, :size]) for size in sizes}


def _of_table_2(scores: pd.DataFrame) -> pd.DataFrame:
    chosen = scores["first_layer"].isin([0, _TABLE_2_FIRST_LAYER]) & scores["features"].isin(TABLE_2["PCA"])
    return scores[chosen]


def spread(scores: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Accuracy over the seeds."""
    summary = scores.groupby(by)["accuracy"].agg(mean="mean", std="std", min="min", max="max", seeds="size")
    return summary.assign(labels=LABELS)
