import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rcrc_kit import quick, random_agent, tiny
from reservoirpy.nodes import Reservoir

import rcrc_keras as rc
from rcrc_keras.agents.agent import Controller
from rcrc_keras.envs.car_racing.interface import CAR_ACTIONS, CAR_INTERFACE
from rcrc_keras.models import processor
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.models.extractors.random_network.extractor import _layers
from rcrc_keras.models.extractors.random_network.keras_layers import build_reservoir

SMALL_CNN = {"model": "rcrc", "filters": (4, 4, 4), "kernels": (7, 4, 4), "strides": (2, 2, 1)}


def pictures(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def matrices(extractor):
    return [
        matrix
        for part in extractor.layers.visual_weights + extractor.layers.reservoir_weights
        for matrix in part
    ]


def conv2d(x, layer):
    return np.asarray(keras.ops.conv(x, layer.get_weights()[0], layer.strides, layer.padding))


@pytest.fixture(scope="module")
def paper():
    return extractor_for(rc.Config(), CAR_INTERFACE)


def test_the_papers_fast_cnn_equals_plain_conv2d(paper):
    plain, x = rc.build_visual_model(rc.Config(), fast=False), pictures(3, 64, 64, 3)
    assert any(isinstance(layer, rc.SpectralConv2D) for layer in paper.layers.in_keras[0][0].layers)
    assert sum(isinstance(layer, keras.layers.Conv2D) for layer in plain.layers) == 3
    assert [w.shape for w in plain.weights] == [
        (31, 31, 3, 32),
        (14, 14, 32, 64),
        (6, 6, 64, 128),
        (8192, 512),
    ]
    np.testing.assert_allclose(paper.layers.in_keras[0][0](x), plain(x), atol=1e-3)


def test_no_random_layer_is_trainable(paper):
    layers = [
        layer for layer in [*paper.layers.in_keras[0][0].layers, *paper.layers.in_keras[1]] if layer.weights
    ]
    assert len(layers) == 5
    assert not any(layer.trainable or layer.trainable_weights for layer in layers)


def test_the_papers_weights_have_the_papers_statistics(paper):
    *gaussian, recurrent = matrices(paper)
    assert [matrix.std() for matrix in gaussian] == pytest.approx([0.06] * 5, rel=0.01)
    assert (recurrent == 0).mean() == pytest.approx(0.8, abs=1e-5)
    assert np.abs(np.linalg.eigvals(recurrent.astype(float))).max() == pytest.approx(0.95, rel=1e-5)


def test_one_seed_fixes_every_array_and_no_two_share_a_stream():
    config = tiny(**SMALL_CNN, sparsity=0)
    first = matrices(extractor_for(config, CAR_INTERFACE))
    keras.utils.set_random_seed(99)
    _layers.cache_clear()
    again, other = (matrices(extractor_for(config.replace(seed=seed), CAR_INTERFACE)) for seed in (0, 1))
    assert all(np.array_equal(a, b) for a, b in zip(first, again, strict=True))
    for a, b in itertools.combinations(first + other, 2):
        assert abs(np.corrcoef(a.ravel()[:64], b.ravel()[:64])[0, 1]) < 0.6


def test_fan_in_scaling_divides_by_the_root_of_the_inputs():
    fixed, scaled = (rc.build_visual_model(tiny(**SMALL_CNN, scaling=name)) for name in ("fixed", "fan_in"))
    for a, b, inputs in zip(fixed.get_weights(), scaled.get_weights(), (147, 64, 64, 64), strict=True):
        np.testing.assert_allclose(b, a / np.sqrt(inputs), rtol=1e-6)


@pytest.mark.parametrize(("model", "weights"), [("rcrc", 3075), ("visual", 1539), ("dense", 1539)])
def test_readout_sizes(model, weights):
    assert random_agent(rc.Config(model=model)).count_params() == weights


@settings(quick, max_examples=40)
@given(st.integers(1, 13), st.integers(1, 16), st.integers(1, 4), st.sampled_from(["same", "valid"]))
def test_spectral_convolution_equals_conv2d(size, kernel, stride, padding):
    layer = rc.SpectralConv2D(3, kernel if padding == "same" else min(kernel, size), stride, padding)
    x = pictures(2, size, size, 2)
    found = np.asarray(layer(x))
    assert found.shape == layer.compute_output_shape(x.shape)
    np.testing.assert_allclose(found, conv2d(x, layer), atol=1e-5)


def test_spectral_convolution_follows_set_weights_and_survives_saving(tmp_path):
    x, layer = pictures(2, 9, 9, 2), rc.SpectralConv2D(3, 4, 2)
    model = keras.Sequential([keras.Input(x.shape[1:]), layer])
    model.predict_on_batch(x)  # a graph traced before the change must follow it too
    kernel = pictures(4, 4, 2, 3) - 0.5
    layer.set_weights([kernel])
    expected = keras.ops.conv(x, kernel, 2, "same")
    np.testing.assert_allclose(model.predict_on_batch(x), expected, atol=1e-5)
    model.save(tmp_path / "layer.keras")
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "layer.keras")(x), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["bfloat16", "mixed_bfloat16"])
def test_spectral_convolution_in_bfloat16(dtype):
    x, layer = pictures(2, 12, 12, 2), rc.SpectralConv2D(3, 7, 2, dtype=dtype)
    found = layer(x)
    assert found.dtype == "bfloat16"
    np.testing.assert_allclose(keras.ops.cast(found, "float32"), conv2d(x, layer), atol=0.03)


def test_the_esn_cell_equals_reservoirpy():
    cell, inputs = build_reservoir(tiny(reservoir=20, input_scale=1, leak_rate=0.3)), pictures(2, 30, 5) - 0.5
    found = np.asarray(keras.layers.RNN(cell, return_sequences=True)(inputs))
    kernel, recurrent = cell.get_weights()
    for sequence, states in zip(inputs, found, strict=True):
        reference = Reservoir(W=recurrent.T, Win=kernel.T, lr=0.3, bias=0.0)
        np.testing.assert_allclose(states, reference.run(sequence), atol=1e-5)


def test_the_controller_squashes_as_the_paper_does():
    features, readout = pictures(50, 4) - 0.5, 8 * pictures(4, 3) - 4
    controller = Controller(readout)
    steering, gas, brake = np.tanh(features @ readout).T
    np.testing.assert_allclose(
        CAR_ACTIONS.squash(controller(features), keras.ops).numpy().T,
        [steering, (gas + 1) / 2, brake.clip(0, 1)],
        atol=1e-6,
    )


def test_features_are_visual_then_reservoir_then_one():
    extractor = extractor_for(tiny(), CAR_INTERFACE)
    dense, kernel, recurrent = matrices(extractor)
    for count in (1, 5, 2):
        frames, before = (255 * pictures(count, 16, 16, 3)).astype(np.uint8), pictures(count, 8)
        seen = np.tanh(frames.reshape(count, -1) / 255 @ dense)
        after = 0.2 * before + 0.8 * np.tanh(seen @ kernel + before @ recurrent)
        features, states = extractor([frames], before)
        np.testing.assert_allclose(features, np.hstack([seen, after, np.ones((count, 1))]), atol=1e-5)
        np.testing.assert_allclose(states, after, atol=1e-5)


def test_several_extractors_are_independent_and_the_first_is_the_usual_one():
    one, two = (extractor_for(tiny(extractors=count), CAR_INTERFACE) for count in (1, 2))
    _, dense, _, _, kernel, recurrent = matrices(two)
    frames, before = (255 * pictures(3, 16, 16, 3)).astype(np.uint8), pictures(3, 16)
    first, _ = one([frames], before[:, :8])
    seen = np.tanh(frames.reshape(3, -1) / 255 @ dense)
    after = 0.2 * before[:, 8:] + 0.8 * np.tanh(seen @ kernel + before[:, 8:] @ recurrent)
    features, states = two([frames], before)
    width = seen.shape[1]
    expected = np.hstack([first[:, :width], seen, first[:, width:-1], after, np.ones((3, 1))])
    np.testing.assert_allclose(features, expected, atol=1e-5)
    np.testing.assert_allclose(states, expected[:, 2 * width : -1], atol=1e-5)
    assert features.shape[1] == two.size
    assert not np.allclose(first[:, :width], seen, atol=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "rcrc", "image_size": 256, "features": 4096}, "fixed weights; the limit"),
        ({"reservoir": 1, "sparsity": 0.9}, "sparsity 0.9 leaves no loop"),
    ],
)
def test_impossible_models_are_refused(changes, message):
    with pytest.raises(rc.InputError, match=message):
        matrices(extractor_for(tiny(**changes), CAR_INTERFACE))


@pytest.mark.parametrize("native", [True, False])
def test_the_model_uses_bfloat16_only_where_the_processor_has_it(native, monkeypatch):
    monkeypatch.setattr(processor, "has_native_bfloat16", lambda: native)
    config, x = tiny(model="visual", kernels=(15, 8, 1), filters=(16, 16, 4)), pictures(2, 16, 16, 3)
    exact = np.asarray(rc.build_visual_model(config)(x))
    found = np.asarray(rc.build_visual_model(config.replace(precision="bfloat16"))(x))
    assert found.dtype == np.float32
    assert np.array_equal(found, exact) != native
    np.testing.assert_allclose(found, exact, atol=0.02)


def test_float32_means_float32_on_a_gpu():
    import tensorflow as tf

    assert not tf.config.experimental.tensor_float_32_execution_enabled()


def test_the_keras_path_gives_the_same_features_and_no_batch_size_retraces(monkeypatch):
    config, frames = tiny(**SMALL_CNN, seed=77), (255 * pictures(5, 16, 16, 3)).astype(np.uint8)
    expected, _ = extractor_for(config, CAR_INTERFACE)([frames], np.zeros((5, 8), np.float32))
    monkeypatch.setattr(processor, "has_native_bfloat16", lambda: True)
    extractor = extractor_for(config.replace(precision="bfloat16"), CAR_INTERFACE)
    assert not extractor.is_rowwise
    for count in (1, 5, 2):
        features, _ = extractor([frames[:count]], extractor.initial_states(count))
        np.testing.assert_allclose(features, expected[:count], atol=1e-3)
        assert not np.array_equal(features, expected[:count])
        monkeypatch.setattr(keras.Model, "__call__", None)  # tracing again would need it
    _layers.cache_clear()
