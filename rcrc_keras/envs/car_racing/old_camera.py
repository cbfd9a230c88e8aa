"""CarRacing-v3 as CarRacing-v0 showed it. The camera turns with the car's velocity, so a skid can be seen."""

import math
from types import SimpleNamespace
from typing import Any

from gymnasium.envs.box2d.car_racing import CarRacing

LEAST_SPEED = 0.5  # m/s; below it the camera turns with the hull


class OldCameraCarRacing(CarRacing):
    def _render(self, mode: str) -> Any:
        """Gymnasium aims its camera by the hull's angle, so it is shown a hull that faces where it moves."""
        car: Any = self.car
        if car is None or (velocity := car.hull.linearVelocity).length <= LEAST_SPEED:
            return super()._render(mode)
        hull = SimpleNamespace(
            angle=math.atan2(-velocity.x, velocity.y),
            position=car.hull.position,
            linearVelocity=velocity,
            angularVelocity=car.hull.angularVelocity,
        )
        self.car = SimpleNamespace(hull=hull, wheels=car.wheels, draw=car.draw)  # type: ignore[assignment]
        try:
            return super()._render(mode)
        finally:
            self.car = car
