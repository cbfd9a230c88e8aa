import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import rcrc_keras as rc
from rcrc_keras.agents.rollout import FeatureStream, play
from rcrc_keras.envs.car_racing.arena import SimulatorArena
from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.errors import InputError
from rcrc_keras.models import processor
from rcrc_keras.models.convolution import activation, fourier
from rcrc_keras.models.convolution.cpu_visual import CpuVisual, DirectVisual
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.models.extractors.random_network import extractor as random_network
from rcrc_keras.models.extractors.random_network.visual import fastest_visual, numba_visual
from rcrc_keras.models.extractors.random_network.weights import plans, visual_weights
from rcrc_keras.models.rounding import rounded
from rcrc_keras.models.small_products import as_panels, multiply
from rcrc_keras.training.loop import learner_for

needs_avx2 = pytest.mark.skipif(not processor.has_fast_integers(), reason="no instruction for bytes")
quick = settings(deadline=None, derandomize=True, max_examples=40)
layers = st.lists(
    st.tuples(st.integers(1, 20), st.integers(1, 12), st.integers(1, 3)), min_size=1, max_size=3
)


def frames(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def build_cpu_visual(config, plain):
    return numba_visual(config, plain.get_weights(), np.full(plain.input_shape[1:], 100, np.uint8))


SMALL = rc.Config(image_size=16, filters=(5, 7), kernels=(7, 4), strides=(2, 2), features=20)


@pytest.fixture(scope="module", params=["float32", "int16", "int8"])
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
@given(st.integers(1, 150), st.sampled_from([1e-30, 0.06, 100]))
def test_int16_sums_are_exact_for_the_worst_inputs(words, scale):
    matrix = np.random.default_rng(0).normal(0, scale, (1, 2 * words, 16)).astype(np.float32)
    integers, limits = rounded(matrix, np.int16)
    np.testing.assert_allclose(integers * float(limits.unit), matrix, atol=scale * 1e-4)
    # Each row points along one column, and is as long as a convolution's factors can get.
    worst = matrix[0].T.astype(float, order="C")
    worst *= np.sqrt(2) * limits.length / np.linalg.norm(worst, axis=1, keepdims=True)
    worst, out = worst.clip(-limits.entry, limits.entry).astype(np.int16), np.zeros((1, 16, 16), np.float32)
    multiply(worst.view(np.int32), as_panels(integers)[0], out)
    np.testing.assert_array_equal(out, (worst.astype(int) @ integers).astype(np.float32))


@needs_avx2
@quick
@given(st.integers(1, 30), st.integers(4, 100), st.integers(1, 8))
def test_int8_sums_are_exact_for_rows_as_long_as_allowed(count, words, panels):
    random = np.random.default_rng(0)
    matrices = random.normal(0, 1, (8, 4 * words, 16 * panels))
    matrices[-1, 0, 0] = 5  # as the largest of a real layer's millions is
    integers, limits = rounded(matrices, np.int8)
    rows = random.normal(0, 1, (count, 4 * words))
    rows *= min(limits.length / np.linalg.norm(rows, axis=1).max(), limits.entry / np.abs(rows).max())
    rows, out = rows.astype(int), np.zeros((count, panels, 16), np.float32)
    multiply((rows + 128).astype(np.uint8).view(np.uint32), as_panels(integers)[0], out.swapaxes(0, 1))
    np.testing.assert_array_equal(out.reshape(count, -1), rows @ integers[0])


@quick
@given(st.integers(1, 130), st.floats(0, 1))
@example(40, 0.8)
@example(27, 1)
def test_a_fourier_program_and_its_transpose_equal_numpys_fft(period, share):
    def matrix_of(program):
        values = list(np.eye(program.inputs))
        for a, ratio, b in program.steps:
            values.append(values[a] + ratio * values[b])
        return np.array([factor * values[number] for factor, number in program.outputs])

    program = fourier.waves(positions := max(round(share * period), 1), period)
    spectrum = np.fft.rfft(np.eye(positions), period, axis=0)
    expected = np.stack([spectrum.real, -spectrum.imag], 1).reshape(-1, positions)
    np.testing.assert_allclose(matrix_of(program), expected, atol=1e-8)
    np.testing.assert_allclose(matrix_of(program.transposed()), expected.T, atol=1e-8)


def test_a_product_of_mismatched_shapes_is_refused():
    with pytest.raises(ValueError, match="do not match"):
        multiply(
            np.ones((2, 3), np.float32), np.ones((1, 3, 32), np.float32), np.ones((1, 2, 16), np.float32)
        )


@pytest.mark.parametrize(("curve", "error"), [(activation.EXACT, 5e-7), (activation.ROUGH, 1e-4)])
def test_tanh_equals_numpys(curve, error):
    x = np.concatenate([np.linspace(-12, 12, 199_998), [-1e30, 1e30]], dtype=np.float32)
    found, zeros = x.copy(), np.zeros_like(x)
    activation.activate(found, zeros, zeros, curve)
    assert np.abs(found - np.tanh(x.astype(float))).max() < error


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
    geometry = [plan for plan, *_ in plans(config, channels)]
    np.testing.assert_allclose(DirectVisual(geometry, plain.get_weights())(x), expected, atol=2e-5)
    for dtype, error in ((np.int16, 0.002), (np.int8, 0.2))[: 1 + processor.has_fast_integers()]:
        found = CpuVisual(geometry, plain.get_weights(), dtype, x.mean(axis=0))(x)
        np.testing.assert_allclose(found, expected, atol=error)


@needs_avx2
def test_int8_stays_close_on_a_drive_because_it_rounds_changes_to_a_typical_picture():
    config, arena, cars = rc.Config.from_yaml("paper"), SimulatorArena(range(8)), np.arange(8)
    for _ in range(120):
        arena.step(cars, np.tile([0, 0.1, 0], (8, 1)))
    pictures, states = arena.observe(cars, 64), np.zeros((8, 512), np.float32)
    extractors = [
        extractor_for(config.replace(precision="float32"), CAR_INTERFACE),
        pickle.loads(pickle.dumps(learner_for(config.replace(covariance="diagonal")).player.extractor)),
        extractor_for(config, CAR_INTERFACE),
    ]
    exact, centred, plain = (each(pictures, states)[0][:, :512] for each in extractors)
    assert 0 < (centred - exact).std() < 0.1 * (exact - exact.mean(axis=0)).std()
    assert (centred - exact).std() < (plain - exact).std() / 2


@pytest.mark.parametrize("model", ["rcrc", "dense"])
def test_int16_stays_close_on_the_pictures_with_the_tallest_spectra(model):
    config = rc.Config(model=model, precision="int16")
    plain, (y, x) = rc.build_visual_model(config, fast=False), np.indices((64, 64))
    stripes = [np.sin(np.pi * (u * y + v * x) / 40 + 1) > 0 for u in (0, 1, 10, 20) for v in (0, -1, 10, 20)]
    pictures = np.repeat(255 * np.array(stripes, np.uint8)[..., None], 3, axis=3)
    found, exact = (build_cpu_visual(c, plain)(pictures) for c in (config, rc.Config(model=model)))
    errors = np.abs(found - plain(pictures / np.float32(255)))
    assert errors.mean() < 0.005
    assert errors.max() < 0.1
    assert np.array_equal(found, exact) != processor.has_fast_integers()


@pytest.mark.parametrize(
    ("is_fast", "scale", "is_used"),
    [(True, 0.06, True), (False, 0.06, False), (True, 1e-4, True), (True, 100, False)],
)
def test_int16_is_used_only_where_it_is_faster_and_close(is_fast, scale, is_used, monkeypatch):
    monkeypatch.setattr(processor, "has_fast_integers", lambda: is_fast)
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
    assert isinstance(fastest_visual(config, visual_weights(config, 3), frames(256, 256, 3)), DirectVisual)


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
