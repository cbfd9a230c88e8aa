"""`Interface.encode` on the backend's tensors, so that an exported agent takes raw observations."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rcrc_keras.envs.frames import blank_corner
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.envs.spaces.pictures import _DOUBLINGS, Picture
from rcrc_keras.envs.spaces.vectors import Keys, Numbers
from rcrc_keras.models.backend import keras

ops = keras.ops


def encoded(interface: Interface, leaves: Mapping[Keys, Any], image_size: int) -> list[Any]:
    inputs = [_picture(picture, leaves[picture.path], image_size) for picture in interface.pictures]
    if not interface.numbers:
        return inputs
    vectors = ops.concatenate([_numbers(each, leaves[each.path]) for each in interface.numbers], axis=1)
    if interface.bounds:
        low, high = np.array(interface.bounds).T
        vectors = (vectors - ((high + low) / 2).astype("f4")) / ((high - low) / 2).astype("f4")
    return [*inputs, vectors]


def _numbers(numbers: Numbers, raw: Any) -> Any:
    rows = ops.reshape(ops.cast(raw, "float32"), (-1, math.prod(raw.shape[1:])))
    if not numbers.counts:
        return rows
    choices = [np.arange(n, dtype="f4") + at for n, at in zip(numbers.counts, numbers.starts, strict=True)]
    marks = [ops.cast(ops.equal(rows[:, i : i + 1], each), "float32") for i, each in enumerate(choices)]
    return ops.concatenate(marks, axis=1)


def _picture(picture: Picture, raw: Any, size: int) -> Any:
    (height, width), x = picture.sides, ops.cast(raw, "float32")
    if picture.high == np.inf:
        x = ops.round(ops.log(1 + ops.maximum(x - picture.low, 0)) * (255 / _DOUBLINGS / math.log(2)))
    elif not (picture.is_whole and (picture.low, picture.high) == (0, 255)):
        x = ops.round((x - picture.low) * (255 / (picture.high - picture.low)))
    stack = picture.shape[0] if picture.channels_first else 1
    x = ops.reshape(ops.clip(x, 0, 255), (-1, stack, height, width, picture.channels // stack))
    x = ops.reshape(ops.transpose(x, (0, 1, 4, 2, 3)), (-1, height, width))  # a plane for each channel
    if picture.corner:
        x = x * blank_corner(np.ones((1, height, width, 1), "f4"), picture.corner)[0, :, :, 0]
    down, along = _overlaps(height, size), _overlaps(width, size)
    x = ops.reshape(ops.matmul(ops.reshape(x, (-1, width)), along), (-1, height, size))
    x = ops.matmul(ops.reshape(ops.transpose(x, (0, 2, 1)), (-1, height)), down)
    # The sums are whole numbers, so this rounds as `resize` does. The half keeps the quotient off an edge.
    area = float(down[:, 0].sum() * along[:, 0].sum())
    x = ops.floor((x + (area // 2 + 0.5)) / area)
    return ops.cast(ops.transpose(ops.reshape(x, (-1, picture.channels, size, size)), (0, 3, 2, 1)), "uint8")


def _overlaps(old: int, new: int) -> np.ndarray:
    """(old, new): the length that each old pixel shares with each new one, in the fewest whole units."""
    olds, news = np.arange(old)[:, None] * new, np.arange(new) * old
    lengths = (np.minimum(olds + new, news + old) - np.maximum(olds, news)).clip(0)
    return (lengths // math.gcd(old, new)).astype("f4")
