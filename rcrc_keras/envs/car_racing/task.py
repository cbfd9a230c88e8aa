"""CarRacing: the paper's squashing, hidden score digits, our simulator and the teacher."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from rcrc_keras.envs.car_racing.interface import CAR_ACTIONS, CAR_INTERFACE, SCORE_CORNER
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.envs.task import Arena, Task, Teacher, layers

# Those that `gymnasium.make` adds. They change nothing that an agent meets.
_NEUTRAL_WRAPPERS = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)
_STANDARD = {"continuous": True, "lap_complete_percent": 0.95}
_TIME_LIMIT = 1000
_OLD_CAMERA, _GYMNASIUM = "rcrc_keras.envs.car_racing.old_camera", "gymnasium.envs.box2d.car_racing"


class CarRacing(Task):
    """The simulator is imported late, because every other environment is offered to this task too."""

    class_name, ids = "CarRacing", "CarRacing"
    presets = ("car_racing",)
    simulated = CAR_INTERFACE

    def tuning(self, env: gym.Env) -> dict[str, Any]:
        of_three_logits = ("initial_logits", "noise_shape", "first_bias", "logit_spreads")
        unfit = () if env.action_space.shape == (3,) else of_three_logits
        # In a changed game, the rewards may be on another scale.
        return dict.fromkeys(unfit if self.simulation(env) else (*unfit, "enough_reward"))

    def presets_for(self, env: gym.Env) -> tuple[str, ...]:
        return (*self.presets, "any_colours") if env.get_wrapper_attr("domain_randomize") else self.presets

    def adjust(self, interface: Interface) -> Interface:
        pictures = tuple(each.model_copy(update={"corner": SCORE_CORNER}) for each in interface.pictures)
        actions = CAR_ACTIONS if interface.actions.space() == CAR_ACTIONS.space() else interface.actions
        return interface.model_copy(update={"pictures": pictures, "actions": actions})

    def is_terminal(self, info: Any) -> bool:
        return not info.get("lap_finished")  # a finished lap only cuts the drive short

    def position(self, env: gym.Env) -> tuple[float, ...]:
        return tuple(env.get_wrapper_attr("car").hull.position)

    def simulation(self, env: gym.Env) -> dict[str, Any] | None:
        *wrappers, game = layers(env)
        is_known = (
            type(game).__module__ in (_GYMNASIUM, _OLD_CAMERA)
            and all(type(wrapper) in _NEUTRAL_WRAPPERS for wrapper in wrappers)
            and all(getattr(game, key) == value for key, value in _STANDARD.items())
            and not any(map(callable, vars(game).values()))  # a method that was replaced
            and self.time_limit(env) == _TIME_LIMIT
        )
        options = {"old_camera": type(game).__module__ == _OLD_CAMERA}
        return options | {"domain_randomize": bool(vars(game)["domain_randomize"])} if is_known else None

    def simulator(self, seeds: Sequence[int], **options: Any) -> Arena:
        from rcrc_keras.envs.car_racing.arena import SimulatorArena

        return SimulatorArena(seeds, **options)

    def teacher(self) -> Teacher:
        from rcrc_keras.envs.car_racing.teacher import DrivingTeacher

        return DrivingTeacher()
