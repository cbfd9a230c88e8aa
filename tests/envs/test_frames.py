import gymnasium
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rcrc_keras.envs.frames import SCORE_TOP, SCORE_WIDTH, blank_score, resize
from rcrc_keras.errors import InputError


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def area_means(frames, size):
    """Split every pixel `size` ways along each axis, so that a new pixel is a whole number of parts."""
    count, height, width, channels = frames.shape
    rows = frames.repeat(size, 1).reshape(count, size, height, width, channels).sum(2, dtype=int)
    sums = rows.repeat(size, 2).reshape(count, size, size, width, channels).sum(3)
    return (2 * sums + height * width) // (2 * height * width)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    height=st.integers(1, 40), width=st.integers(1, 40), channels=st.integers(1, 4), size=st.integers(1, 24)
)
@example(height=96, width=96, channels=3, size=64)
@example(height=96, width=96, channels=3, size=32)
@example(height=96, width=96, channels=3, size=96)
@example(height=120, width=160, channels=3, size=64)
def test_resize_is_the_exact_area_mean(height, width, channels, size):
    frames = noise(2, height, width, channels)
    np.testing.assert_array_equal(resize(frames, size), area_means(frames, size))


@pytest.mark.parametrize("size", [48, 64, 96])
def test_resize_takes_views_and_empty_batches_and_never_aliases(size):
    frames = noise(3, 96, 96, 3).transpose(0, 2, 1, 3)[::2]
    resized = resize(frames, size)
    np.testing.assert_array_equal(resized, resize(frames.copy(), size))
    assert not np.shares_memory(resized, frames)
    assert resize(frames[:0], size).shape == (0, size, size, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: resize(noise(96, 96, 3), 64), r"\(96, 96, 3\)"),
        (lambda: resize(noise(1, 96, 96, 3) / 255, 64), "float64"),
        (lambda: resize(noise(1, 96, 96, 3), 0), "size"),
        (lambda: resize(noise(1, 96, 96, 3), 64, out=noise(1, 32, 32, 3)), "out must"),
        (lambda: blank_score(noise(1, 64, 64, 3)), r"\(1, 64, 64, 3\)"),
    ],
)
def test_bad_frames_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_blanking_hides_every_score_and_keeps_the_speed_bar():
    env = gymnasium.make("CarRacing-v3").unwrapped
    env.reset(seed=0)
    env.car.hull.linearVelocity = (0, 100)
    frames = []
    for env.reward in (0.0, -0.1, -99.9, -100.0, 88.8, 888.8, 1000.0):
        frames.append(env._render("state_pixels"))
    frames = np.array(frames)
    blanked = blank_score(frames)
    assert (frames != frames[0]).any()
    assert (blanked == blanked[0]).all()
    bar = np.s_[:, SCORE_TOP:, SCORE_WIDTH : SCORE_WIDTH + 2]
    assert blanked[bar].max(axis=1).min() > 250
    assert not frames[:, SCORE_TOP:, SCORE_WIDTH - 1].any()
