"""Gymnasium's own robots, which take as long to load as to play a few hundred steps."""

import warnings

from rcrc_keras.envs.task import Task

_ROBOTS = (
    "Ant|HalfCheetah|Hopper|Humanoid(Standup)?|Inverted(Double)?Pendulum|Pusher|Reacher|Swimmer|Walker2d"
)


class Mujoco(Task):
    class_name = "MujocoEnv"
    ids = rf"({_ROBOTS})(-v\d)?$"
    extra, module = "mujoco", "mujoco"
    is_reusable = True

    def import_extra(self) -> None:
        super().import_extra().set_mju_user_warning(
            warnings.warn
        )  # or it writes a log into the user's folder
