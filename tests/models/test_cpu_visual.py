from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import rcrc_keras as rc
from rcrc_keras.agents.rollout import FeatureStream, play
from rcrc_keras.envs.car_racing.arena import SimulatorArena
from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.errors import InputError
from rcrc_keras.models.convolution.cpu_kernels import tanh_in_place
from rcrc_keras.models.convolution.cpu_visual import CpuVisual, DirectVisual
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.models.extractors.random_network import extractor as random_network
from rcrc_keras.models.extractors.random_network import processor
from rcrc_keras.models.extractors.random_network.visual import fastest_visual, numba_visual
from rcrc_keras.models.extractors.random_network.weights import plans, visual_weights
from rcrc_keras.models.small_products import as_int16, as_panels, multiply

quick = settings(deadline=None, derandomize=True, max_examples=40)
layers = st.lists(
    st.tuples(st.integers(1, 20), st.integers(1, 12), st.integers(1, 3)), min_size=1, max_size=3
)


def frames(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def build_cpu_visual(config, plain):
    return numba_visual(config, plain.input_shape[-1], plain.get_weights())


SMALL = rc.Config(image_size=16, filters=(5, 7), kernels=(7, 4), strides=(2, 2), features=20)


@pytest.fixture(scope="module", params=["float32", "int16"])
def small(request):
    return build_cpu_visual(SMALL.replace(precision=request.param), rc.build_visual_model(SMALL, fast=False))


@quick
@given(st.integers(1, 20), st.integers(1, 40), st.integers(1, 14), st.integers(1, 3))
@example(1, 5, 13, 1)
def test_products_equal_numpys_and_write_nowhere_else(rows, depth, count, panels):
    random, width = np.random.default_rng(0), 16 * panels
    a, b = random.random((rows, depth + 1), np.float32), random.random((count, depth, width + 3), np.float32)
    out = np.zeros((count, rows + 1, width + 5), np.float32)
    multiply(a[:, 1:], b[..., 3:], out[:, :-1, :width])
    np.testing.assert_allclose(out, np.pad(a[:, 1:] @ b[..., 3:], ((0, 0), (0, 1), (0, 5))), rtol=1e-5)


@quick
@given(st.integers(1, 300), st.floats(1, 200), st.sampled_from([1e-30, 0.06, 100]))
def test_int16_sums_are_exact_for_the_worst_inputs(depth, crest, scale):
    matrix = np.random.default_rng(0).normal(0, scale, (1, depth, 16)).astype(np.float32)
    rounded, before, after = as_int16(matrix, 255, crest)
    worst = np.zeros((16, depth + depth % 2), np.int16)  # every product of one column is positive
    worst[:, :depth] = np.sign(matrix[0].T) * np.ceil(255 * before)
    out = np.zeros((1, 16, 16), np.float32)
    multiply(worst.view(np.int32), as_panels(rounded)[0], out)
    np.testing.assert_array_equal(out, (worst[:, :depth].astype(int) @ rounded).astype(np.float32))
    np.testing.assert_allclose(out[0].diagonal() / after, 255 * np.abs(matrix[0]).sum(axis=0), rtol=0.01)


def test_a_product_of_mismatched_shapes_is_refused():
    with pytest.raises(ValueError, match="do not match"):
        multiply(
            np.ones((2, 3), np.float32), np.ones((1, 3, 32), np.float32), np.ones((1, 2, 16), np.float32)
        )


def test_tanh_equals_numpys():
    x = np.concatenate([np.linspace(-12, 12, 200_001), [-1e30, 1e30]], dtype=np.float32)
    found = x.copy()
    tanh_in_place(found)
    assert np.abs(found - np.tanh(x.astype(float))).max() < 5e-7
    assert np.abs(found).max() <= 1


@quick
@given(st.integers(8, 21), layers, st.sampled_from(["same", "valid"]), st.sampled_from([1, 3, 4]))
def test_any_cnn_equals_plain_conv2d(size, layers, padding, channels):
    shapes = dict(zip(("filters", "kernels", "strides"), zip(*layers, strict=True), strict=True))
    try:
        config = rc.Config(
            scaling="fan_in",
            conv_scale=2,
            dense_scale=1,
            image_size=size,
            padding=padding,
            features=19,
            **shapes,
        )
    except InputError:
        assume(False)
    plain, x = rc.build_visual_model(config, fast=False, channels=channels), frames(2, size, size, channels)
    expected = plain(x / np.float32(255))
    np.testing.assert_allclose(build_cpu_visual(config, plain)(x), expected, atol=2e-5)
    direct = DirectVisual([plan for plan, *_ in plans(config, channels)], plain.get_weights())
    np.testing.assert_allclose(direct(x), expected, atol=2e-5)
    with patch(
        "rcrc_keras.models.extractors.random_network.visual.MAX_ROUNDING", 1e9
    ):  # or a fault would only bring float32 back
        rounded = build_cpu_visual(config.replace(precision="int16"), plain)
    np.testing.assert_allclose(rounded(x), expected, atol=0.01)


@pytest.mark.parametrize("model", ["rcrc", "dense"])
def test_int16_stays_close_on_the_pictures_with_the_tallest_spectra(model):
    config = rc.Config(model=model, precision="int16")
    plain, (y, x) = rc.build_visual_model(config, fast=False), np.indices((64, 64))
    stripes = [np.sin(np.pi * (u * y + v * x) / 40 + 1) > 0 for u in (0, 1, 10, 20) for v in (0, -1, 10, 20)]
    pictures = np.repeat(255 * np.array(stripes, np.uint8)[..., None], 3, axis=3)
    rounded, exact = (build_cpu_visual(c, plain)(pictures) for c in (config, rc.Config(model=model)))
    errors = np.abs(rounded - plain(pictures / np.float32(255)))
    assert errors.mean() < 0.005
    assert errors.max() < 0.1
    assert np.array_equal(rounded, exact) != processor.has_fast_int16()


@pytest.mark.parametrize(
    ("is_fast", "scale", "is_used"),
    [(True, 0.06, True), (False, 0.06, False), (True, 1e-4, False), (True, 100, False)],
)
def test_int16_is_used_only_where_it_is_faster_and_close(is_fast, scale, is_used, monkeypatch):
    monkeypatch.setattr(processor, "has_fast_int16", lambda: is_fast)
    monkeypatch.setattr(random_network, "_layers", random_network.Layers)  # the cache holds an earlier choice
    x, states = frames(3, 16, 16, 3), np.zeros((3, 512), np.float32)
    config = SMALL.replace(filters=(16, 16), kernels=(15, 7), conv_scale=scale)
    exact, found = (
        extractor_for(config.replace(precision=p), CAR_INTERFACE)([x], states)[0]
        for p in ("float32", "int16")
    )
    assert np.array_equal(found, exact) != is_used
    np.testing.assert_allclose(found, exact, atol=0.01)


@pytest.mark.parametrize(
    ("preset", "changes"), [("paper", {}), ("paper-small-kernels", {}), ("paper", {"model": "dense"})]
)
def test_the_papers_models_run_on_numba_and_equal_plain_keras(preset, changes):
    config = rc.Config.from_yaml(preset, precision="float32", **changes)
    ours, plain = extractor_for(config, CAR_INTERFACE), rc.build_visual_model(config, fast=False)
    assert isinstance(ours.layers.fastest_visuals[0], CpuVisual)
    x, states = frames(3, 64, 64, 3), ours.initial_states(3) + 0.1
    features, _ = ours([x], states)
    np.testing.assert_allclose(features[:, :512], plain(x / np.float32(255)), atol=1e-3)
    np.testing.assert_allclose(features, ours.in_keras([x], states)[0], atol=1e-3)


@pytest.mark.parametrize(("filters", "kernel"), [(8, 3), (1, 31)])
def test_small_kernels_or_few_filters_on_a_large_picture_are_convolved_directly(filters, kernel):
    config = rc.Config(image_size=256, filters=(filters,), kernels=(kernel,), strides=(1,), features=1)
    assert isinstance(fastest_visual(config, 3, visual_weights(config, 3)), DirectVisual)


@pytest.mark.parametrize("x", [frames(2, 8, 8, 3), frames(2, 16, 16, 1), frames(2, 16, 16, 3) / 255])
def test_other_pictures_are_refused(small, x):
    with pytest.raises(ValueError, match="Expected uint8 pictures"):
        small(x)


def test_no_pictures_give_no_features(small):
    assert small(frames(0, 16, 16, 3)).shape == (0, 20)


def test_a_frames_features_do_not_depend_on_its_batch(small):
    x = frames(101, 16, 16, 3)
    np.testing.assert_array_equal(small(x), np.concatenate([small(frame[None]) for frame in x]))


def test_threads_may_share_a_model(small):
    batches = frames(40, 50, 16, 16, 3)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(small, batches)), [small(batch) for batch in batches])


@pytest.mark.parametrize("changes", [{"model": "dense_esn", "extractors": 2}, {"precision": "int16"}])
def test_a_repeated_picture_is_not_computed_again_and_changes_no_bit(changes, monkeypatch):
    config, computed, compute = rc.Config(max_steps=90, **changes), [], CpuVisual.__call__
    arena, extractor = SimulatorArena([0, 1, 2]), extractor_for(config, CAR_INTERFACE)
    stream, steps = FeatureStream(arena, extractor), []
    assert extractor.layers.fastest_visuals  # built now, since choosing int16 computes pictures too
    brake, gas = [0, -9, 9], [0, 9, -9]

    def policy(active):
        rows = active if len(steps) < 80 else active[:2]  # as if an episode had ended
        steps.append((arena.observe(rows, 64), stream(rows)))
        stream.acted(rows, np.zeros((len(rows), 3)))
        return np.array([brake, gas if len(steps) > 70 else brake, brake])

    with monkeypatch.context() as patch:
        patch.setattr(CpuVisual, "__call__", lambda self, x: computed.append(len(x)) or compute(self, x))
        play(arena, policy, config)
    assert {0, 1, 2, 3} == set(computed)
    states = extractor.initial_states(3)
    for pictures, features in steps:
        expected, states = extractor(pictures, states[: len(features)])
        np.testing.assert_array_equal(features, expected)
