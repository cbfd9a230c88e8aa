from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rcrc_keras as rc
from rcrc_keras.envs.interface import CAR_INTERFACE
from rcrc_keras.errors import InputError
from rcrc_keras.models.cpu_kernels import tanh_in_place
from rcrc_keras.models.extractor import Extractor
from rcrc_keras.models.small_products import multiply
from rcrc_keras.models.visual import build_cpu_visual, suits_cpu_visual

quick = settings(deadline=None, derandomize=True, max_examples=40)
layers = st.lists(
    st.tuples(st.integers(1, 20), st.integers(1, 12), st.integers(1, 3)), min_size=1, max_size=3
)


def frames(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.fixture(scope="module")
def small():
    config = rc.Config(image_size=16, filters=(5, 7), kernels=(7, 4), strides=(2, 2), features=20)
    return build_cpu_visual(config, rc.build_visual_model(config, fast=False))


@quick
@given(st.integers(1, 20), st.integers(1, 40), st.integers(1, 3), st.integers(1, 3))
def test_products_equal_numpys_and_write_nowhere_else(rows, depth, count, panels):
    random, width = np.random.default_rng(0), 16 * panels
    a, b = random.random((rows, depth + 1), np.float32), random.random((count, depth, width + 3), np.float32)
    out = np.zeros((count, rows + 1, width + 5), np.float32)
    multiply(a[:, 1:], b[..., 3:], out[:, :-1, :width])
    np.testing.assert_allclose(out, np.pad(a[:, 1:] @ b[..., 3:], ((0, 0), (0, 1), (0, 5))), rtol=1e-5)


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
        config = rc.Config(recipe="evolve", image_size=size, padding=padding, features=19, **shapes)
    except InputError:
        assume(False)
    plain, x = rc.build_visual_model(config, fast=False, channels=channels), frames(2, size, size, channels)
    np.testing.assert_allclose(build_cpu_visual(config, plain)(x), plain(x / np.float32(255)), atol=2e-5)


@pytest.mark.parametrize(
    ("preset", "changes"), [("paper", {}), ("paper-small-kernels", {}), ("paper", {"model": "dense"})]
)
def test_the_papers_models_run_on_numba_and_equal_plain_keras(preset, changes):
    config = rc.Config.from_yaml(preset, **changes)
    assert suits_cpu_visual(config, 3)
    ours, plain = (Extractor(config, CAR_INTERFACE, fast) for fast in (True, False))
    x, states = frames(3, 64, 64, 3), ours.initial_states(3) + 0.1
    np.testing.assert_allclose(ours(x, states)[0], plain(x, states)[0], atol=1e-3)


@pytest.mark.parametrize(("filters", "kernel"), [(8, 3), (1, 31)])
def test_small_kernels_or_few_filters_on_a_large_picture_stay_with_keras(filters, kernel):
    config = rc.Config(image_size=256, filters=(filters,), kernels=(kernel,), strides=(1,))
    assert not suits_cpu_visual(config, 3)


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
