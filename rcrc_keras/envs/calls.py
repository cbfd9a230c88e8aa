"""Calling a user's environment. What it returns is used if its meaning is plain, and otherwise named."""

import os
import sys
import threading
import time
import traceback
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np

from rcrc_keras.errors import InputError
from rcrc_keras.progress import tell

SILENT_SECONDS = 30
_calls: dict[object, int] = {}  # the thread of each call. A step may call `render`, so they nest


def _call(env: gym.Env, method: str, *arguments: Any, **options: Any) -> Any:
    """The environment's own errors pass through, with their tracebacks."""
    _start_watch(os.getpid())
    _calls[call := object()] = threading.get_ident()
    try:
        return getattr(env, method)(*arguments, **options)
    except SystemExit as error:
        raise InputError(f"The environment exited in `{method}`: {error}") from error
    except (TypeError, ValueError) as error:
        # Gymnasium's wrappers are the first to trip over the old API.
        is_in_wrapper = "gymnasium" in traceback.extract_tb(error.__traceback__)[-1].filename
        if "unexpected keyword argument 'seed'" in str(error) or (is_in_wrapper and _is_old_api(error)):
            raise _old_api(method, str(error)) from error
        raise
    finally:
        del _calls[call]


def _is_old_api(error: Exception) -> bool:
    return "unpack" in str(error) or "unexpected keyword argument" in str(error)


def _old_api(method: str, found: str) -> InputError:
    return InputError(
        f"The environment's `{method}` does not follow Gymnasium's API ({found}). `reset(seed=, options=)` "
        "returns (observation, info), and `step` returns (observation, reward, terminated, truncated, info)."
    )


def reset(env: gym.Env, seed: int) -> Any:
    reply = _call(env, "reset", seed=seed)
    if reply is None:
        raise _old_api("reset", "it returned None")
    has_info = isinstance(reply, tuple | list) and len(reply) == 2 and isinstance(reply[1], dict | None)
    return reply[0] if has_info else reply


def step(env: gym.Env, action: Any) -> tuple[Any, float, bool, bool, Any]:
    reply = _call(env, "step", action)
    if not isinstance(reply, tuple | list) or len(reply) != 5:
        raise _old_api(
            "step", f"it returned {len(reply)} values" if isinstance(reply, tuple) else f"{reply!r:.60}"
        )
    observation, reward, terminated, truncated, info = reply
    try:
        reward = reward if isinstance(reward, float) else float(np.asarray(reward).item())
        return observation, reward, bool(terminated), bool(truncated), info or {}
    except TypeError, ValueError:
        raise InputError(
            "The environment's `step` must return one number as the reward, and one flag each as terminated "
            f"and truncated; got {reward!r:.60}, {terminated!r:.60} and {truncated!r:.60}."
        ) from None


def render(env: gym.Env) -> np.ndarray:
    """uint8 (height, width, 3)."""
    try:
        reply = _call(env, "render")
    except NotImplementedError:
        reply = None
    picture = np.asarray(reply[-1] if isinstance(reply, list) and np.ndim(reply) == 4 else reply)
    if picture.ndim == 3 and picture.shape[0] in (1, 3, 4) and picture.shape[2] > 4:
        picture = np.moveaxis(picture, 0, 2)
    if (
        picture.dtype.kind not in "buif"
        or picture.ndim < 2
        or picture.shape[2:] not in ((), (1,), (3,), (4,))
    ):
        found = f"an array of shape {picture.shape}" if picture.ndim else type(reply).__name__
        raise InputError(f"The environment cannot draw pictures: in render mode 'rgb_array' it gave {found}.")
    if picture.dtype != np.uint8:
        white = 1 if picture.dtype.kind in "bf" and picture.max() <= 1 else 255
        picture = np.rint(picture * (255 / white)).clip(0, 255).astype(np.uint8)
    return np.broadcast_to(np.atleast_3d(picture)[..., :3], (*picture.shape[:2], 3))


@cache
def _start_watch(process: int) -> None:
    threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    """Say once where a call hangs. A breakpoint is no hang."""
    waited: dict[object, int] = {}
    while True:
        time.sleep(1)
        calls = _calls.copy()
        waited = {call: waited.get(call, 0) + 1 for call in calls}
        for thread, call in {thread: call for call, thread in reversed(calls.items())}.items():
            if waited[call] == SILENT_SECONDS and (frame := sys._current_frames().get(thread)):
                stack = traceback.extract_stack(frame)
                if not any(entry.filename.endswith("bdb.py") for entry in stack):
                    where = "".join(stack.format()[-3:])
                    tell(f"The environment has not answered for {SILENT_SECONDS} s. It is at:\n{where}")
