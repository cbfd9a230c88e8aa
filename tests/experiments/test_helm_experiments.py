"""The H-ELM's tables, claims, data and benchmarks. The notebooks' own tests run them end to end."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from rcrc_keras.benchmarks import elm as elm_benchmark
from rcrc_keras.errors import InputError
from rcrc_keras.experiments.helm.claims import accuracy_claims, learning_claims, speed_claims
from rcrc_keras.experiments.helm.mnist import deskew
from rcrc_keras.experiments.helm.paper import TABLE_1, TABLE_2
from rcrc_keras.experiments.helm.speed import END_TO_END, LAYERWISE, OURS, PUBLISHED
from rcrc_keras.experiments.mnist_data import MissingData, load_mnist, load_small_digits
from rcrc_keras.models.backend import keras
from rcrc_keras.models.helm.stacked_autoencoder import train_autoencoder

YES, NO, OPEN = "reproduced", "not reproduced", "inconclusive"


def verdicts(claims):
    return [claim.verdict for claim in claims]


def scores_like_the_paper(seeds, shift):
    helm = TABLE_1 | {(400, 50): 100, (400, 20): 98.83}
    rows = [("H-ELM", *shape, accuracy + shift) for shape, accuracy in helm.items()]
    rows += [("PCA", 0, size, accuracy - 3) for size, accuracy in TABLE_2["PCA"].items()]
    table = pd.DataFrame(rows, columns=["encoder", "first_layer", "features", "accuracy"])
    return pd.concat([table.assign(seed=seed) for seed in range(seeds)])


@pytest.mark.parametrize(("seeds", "shift", "expected"), [(10, 0, YES), (10, -5, NO), (9, 0, OPEN)])
def test_accuracy_verdicts_follow_the_scores(seeds, shift, expected):
    assert verdicts(accuracy_claims(scores_like_the_paper(seeds, shift), 100)) == [expected] * 3


def test_speed_verdicts_follow_the_times():
    times = {OURS: 1, PUBLISHED: 2, LAYERWISE: 20, END_TO_END: 13}
    rows = [{"seed": seed, "method": m, "cpu_seconds": t} for seed in range(10) for m, t in times.items()]
    scores = pd.DataFrame(rows).assign(accuracy=100, passes=1, equal=True)
    assert verdicts(speed_claims(scores, 100)) == [NO, YES, NO]
    assert verdicts(speed_claims(scores, 50)) == ["not tested"] * 3
    scores.loc[scores.method == END_TO_END, "cpu_seconds"] += [-4, 4] * 5
    assert verdicts(speed_claims(scores, 100)) == [NO, YES, OPEN]


def test_a_run_without_a_policy_counts_against_the_claim():
    scores = pd.DataFrame({"optimal": [100, np.nan], "sweeps": [20, np.nan], "rounds": 2, "cpu_seconds": 1})
    assert verdicts(learning_claims(scores))[:2] == [NO, NO]


def test_backpropagation_trains_every_layer_of_the_encoder():
    stages = train_autoencoder(load_small_digits().x_train.reshape(-1, 64) / 255, (20, 8), True, seed=0)
    pretrained, tuned = (next(stages).get_weights() for _ in range(2))
    assert [weights.shape for weights in tuned] == [(64, 20), (20,), (20, 8), (8,)]
    assert all(
        before.any() and (before != after).any() for before, after in zip(pretrained, tuned, strict=True)
    )


def test_deskewing_stands_a_slanted_stroke_up():
    stroke = np.zeros((28, 28), np.uint8)
    stroke[6:22, 12:16] = 200
    slanted = ndimage.affine_transform(stroke, [[1, 0], [0.4, 1]], (2, -7), order=1)
    upright, blank = deskew(np.array([slanted, 0 * stroke]))
    assert np.corrcoef(upright.ravel(), stroke.ravel())[0, 1] > 0.95
    assert not blank.any()


def test_elm_benchmark_reports_every_contender():
    table = elm_benchmark.run([(200, 1)], nodes=20)
    assert table["contender"].tolist()[:2] == ["ELMClassifier", "hpelm"]
    assert table["note"][0].startswith("test accuracy")


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """A small file in MNIST's layout, on a machine with no other copy and no way to download one."""

    def offline():
        raise Exception("URL fetch failure")

    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.delenv("RCRC_MNIST", raising=False)
    monkeypatch.setattr(keras.datasets.mnist, "load_data", offline)
    images = np.zeros((3, 28, 28), np.uint8)
    np.savez(tmp_path / "mnist.npz", x_train=images, y_train=[5, 0, 4], x_test=images[:1], y_test=[7])
    return tmp_path / "mnist.npz"


@pytest.mark.parametrize("download", [False, True])
def test_without_mnist_the_message_says_what_to_do(archive, download):
    with pytest.raises(MissingData, match="RCRC_MNIST"):
        load_mnist(download=download)


def test_mnist_comes_from_a_path_the_variable_or_the_cache(archive, monkeypatch):
    assert load_mnist(archive).first(2).y_train.tolist() == [5, 0]
    with monkeypatch.context() as patch:
        patch.setenv("RCRC_MNIST", str(archive))
        assert load_mnist().y_test.tolist() == [7]
    (archive.parent / "datasets").mkdir()
    archive.rename(archive.parent / "datasets" / "mnist.npz")
    assert load_mnist().y_test.tolist() == [7]


def test_a_wrong_mnist_file_is_an_error_and_not_a_skip(archive):
    folder = archive.parent
    (folder / "cut.npz").write_bytes(archive.read_bytes()[:200])
    np.savez(folder / "partial.npz", x_train=[1])
    np.savez(folder / "small.npz", **load_small_digits()._asdict())
    for name in ("cut.npz", "partial.npz", "small.npz", "absent.npz"):
        with pytest.raises(InputError, match=name) as raised:
            load_mnist(folder / name)
        assert not isinstance(raised.value, MissingData)
