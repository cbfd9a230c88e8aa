import av
import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence
from rcrc_kit import Toy, random_agent, tiny

import rcrc_keras as rc


class Flashing(Toy):
    def __init__(self, speed):
        super().__init__(gym.spaces.Discrete(2), gym.spaces.Discrete(2))
        self.metadata = {"render_fps": speed}

    def render(self):
        return self.np_random.integers(0, 256, (4, 4, 3), np.uint8)


def seconds_of(path):
    with Image.open(path) as gif:
        return sum(picture.info["duration"] for picture in ImageSequence.Iterator(gif)) / 1000


@pytest.mark.parametrize("speed", [4, 30, 50, 60, 125])
def test_a_gif_plays_in_real_time(speed, tmp_path):
    agent = random_agent(tiny(env=lambda: gym.wrappers.TimeLimit(Flashing(speed), 8 * speed), frame_skip=3))
    rc.record(agent, tmp_path / "episode.gif")
    assert seconds_of(tmp_path / "episode.gif") == pytest.approx(
        8, abs=0.05
    )  # the last picture is shown in full


@pytest.mark.parametrize(("options", "screens"), [({}, 4), ({"frameskip": 1}, 1), ({"frameskip": (2, 5)}, 3)])
def test_ataris_gif_shows_sixty_screens_a_second(options, screens, tmp_path, capsys):
    rc.record(random_agent(tiny(env="ALE/Pong-v5", env_kwargs=options)), tmp_path / "pong.gif", max_steps=60)
    assert seconds_of(tmp_path / "pong.gif") == pytest.approx(screens, abs=0.02)
    assert "had not ended after 60 frames" in capsys.readouterr().err


class Chequered(Flashing):
    def render(self):
        return np.repeat(255 * (np.indices((3, 7)).sum(axis=0) % 2)[..., None], 3, axis=2).astype(np.uint8)


@pytest.mark.parametrize("speed", [4, 50, 125])
def test_an_mp4_plays_in_real_time_with_large_sharp_pixels(speed, tmp_path):
    agent = random_agent(tiny(env=lambda: gym.wrappers.TimeLimit(Chequered(speed), 2 * speed)))
    rc.record(agent, tmp_path / "mon film: 1.MP4")
    with av.open(str(tmp_path / "mon film: 1.MP4")) as container:
        assert container.duration / av.time_base == pytest.approx(2, abs=0.02)
        frame = next(container.decode(video=0))
    assert (frame.width, frame.height, frame.format.name) == (484, 208, "yuv420p")
    expected = Chequered(speed).render()
    for offset in (4, 64):  # near each edge of a square of 69 pixels
        np.testing.assert_allclose(
            frame.to_ndarray(format="rgb24")[offset::69, offset::69], expected, atol=25
        )


def test_a_gif_is_enlarged_too(tmp_path):
    rc.record(random_agent(tiny(env=lambda: Chequered(4))), tmp_path / "board.gif", max_steps=2)
    with Image.open(tmp_path / "board.gif") as gif:
        np.testing.assert_array_equal(gif.convert("RGB"), Chequered(4).render().repeat(51, 0).repeat(51, 1))
