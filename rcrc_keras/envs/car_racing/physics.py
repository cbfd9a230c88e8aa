"""The car's motion and the rules of the race, as Numba kernels.

Box2D pins four wheels to a hull and iterates until the pins hold. The solution is known: the five bodies
move as one, with the momentum that they had between them. Lengths are Box2D's metres, angles are radians,
and a car at angle 0 faces +y.
"""

import math

import numpy as np
from Box2D import b2_angularSlop, b2_maxTranslation, b2_polygonRadius, b2World
from gymnasium.envs.box2d import car_dynamics
from gymnasium.envs.box2d.car_racing import FPS, PLAYFIELD

from rcrc_keras.envs.car_racing.kernels import Vector, direction, kernel, rotate

WHEELS = 4  # front left, front right, rear left, rear right
FRONT_WHEELS = 2
CAR = np.dtype(
    [
        ("x", "f8"),  # the hull's origin
        ("y", "f8"),
        ("angle", "f8"),
        ("vx", "f8"),  # of the hull's centre of mass
        ("vy", "f8"),
        ("yaw_rate", "f8"),
        ("steer", "f8"),  # the front wheels' angle to the hull, positive to the left
        ("steer_rate", "f8"),
        ("throttle", "f8"),
        ("wheel_spin", "f8", WHEELS),  # rad/s
        ("wheel_phase", "f8", WHEELS),
        ("wheel_vx", "f8", WHEELS),
        ("wheel_vy", "f8", WHEELS),
        ("on_road", "u1", WHEELS),  # Numba has no nested Boolean arrays
        ("lap_finished", "?"),
        ("off_field", "?"),
        ("tiles_visited", "i8"),
        ("tiles_paid", "i8"),  # the tiles under a new car are paid for with its first step
        ("tile_count", "i8"),
        ("track_slot", "i8"),  # the row of the simulator's tile arrays that holds the car's track
        ("steps", "i8"),
    ],
    align=True,
)

DT = 1 / FPS  # s
LAP_REWARD = 1000.0
STEP_COST = 0.1
OFF_FIELD_REWARD = -100.0
LAP_FRACTION = 0.95  # of the tiles; with more than this, a first visit to tile 0 ends the lap

_SCALE = car_dynamics.SIZE
WHEEL_POSITIONS = np.array(car_dynamics.WHEELPOS) * _SCALE  # from the hull's origin
WHEEL_RADIUS = car_dynamics.WHEEL_R * _SCALE
WHEEL_HALF_WIDTH = car_dynamics.WHEEL_W * _SCALE
SPIN_INERTIA = car_dynamics.WHEEL_MOMENT_OF_INERTIA  # kg m²
ENGINE_POWER = car_dynamics.ENGINE_POWER  # W for each rear wheel
ROAD_GRIP = car_dynamics.FRICTION_LIMIT  # N
GRASS_GRIP = 0.6 * ROAD_GRIP
TYRE_STIFFNESS = 205_000 * _SCALE**2  # N for each m/s of slip
STALL_SPIN = 5.0  # rad/s; bounds the engine's torque at rest
THROTTLE_RISE = 0.1  # a step
BRAKE_SLOWING = 15.0  # rad/s a step, at full brake
BRAKE_LOCK = 0.9
STEER_GAIN = 50.0  # 1/s
MAX_STEER_RATE = 3.0  # rad/s
STEER_LIMIT = 0.4
MAX_SPEED = b2_maxTranslation / DT  # m/s
CONTACT_GAP = 2 * b2_polygonRadius  # shapes this close count as touching

# The hull's two wings are the only parts of it that stick out beyond the wheels.
_WINGS = np.array([car_dynamics.HULL_POLY1, car_dynamics.HULL_POLY4]) * _SCALE
WING_POSITIONS = _WINGS.mean(axis=1)
WING_HALF_SIZES = np.ptp(_WINGS, axis=1) / 2
CAR_REACH = np.linalg.norm(_WINGS, axis=2).max() + CONTACT_GAP

# A tile loses its shade when any part of the car touches it, but only a wheel earns its reward.
UNTOUCHED, BRUSHED, VISITED = range(3)


def _weigh_car() -> tuple[float, float, float, float, float]:
    world = b2World()
    car = car_dynamics.Car(world, 0, 0, 0)
    hull, wheel = car.hull, car.wheels[0]
    centre = hull.localCenter.y
    return hull.mass, hull.inertia - hull.mass * centre**2, centre, wheel.mass, wheel.inertia


# The car is symmetric, so its centres of mass lie on the hull's y axis.
HULL_MASS, HULL_INERTIA, HULL_CENTRE, WHEEL_MASS, WHEEL_INERTIA = _weigh_car()
MASS = HULL_MASS + WHEELS * WHEEL_MASS
CENTRE = (HULL_MASS * HULL_CENTRE + WHEEL_MASS * WHEEL_POSITIONS[:, 1].sum()) / MASS
HULL_ARM = HULL_CENTRE - CENTRE
WHEEL_ARMS = WHEEL_POSITIONS - (0, CENTRE)
OWN_INERTIA = HULL_INERTIA + WHEELS * WHEEL_INERTIA  # of the bodies about their own centres
INERTIA = OWN_INERTIA + HULL_MASS * HULL_ARM**2 + WHEEL_MASS * np.sum(WHEEL_ARMS**2)


@kernel
def _touches(tile: np.record, x: float, y: float, axle: Vector, half_size: Vector) -> bool:
    """Whether no side of the tile, or of a rectangle centred at (x, y), separates the two."""
    half_width, half_length = half_size
    unturn = (axle[0], -axle[1])
    left = back = math.inf
    right = front = -math.inf
    for k in range(4):
        dx, dy = tile.corners[k, 0] - x, tile.corners[k, 1] - y
        normal_x, normal_y = tile.normals[k, 0], tile.normals[k, 1]
        across, along = rotate(normal_x, normal_y, unturn)
        extent = half_width * abs(across) + half_length * abs(along)
        if -(normal_x * dx + normal_y * dy) > extent + CONTACT_GAP:
            return False
        across, along = rotate(dx, dy, unturn)
        left, right = min(left, across), max(right, across)
        back, front = min(back, along), max(front, along)
    return max(max(left, -right) - half_width, max(back, -front) - half_length) <= CONTACT_GAP


@kernel
def _find_contacts(
    car: np.record,
    tiles: np.ndarray,
    circles: np.ndarray,
    marks: np.ndarray,
    body: Vector,
    axles: tuple[Vector, Vector],
) -> None:
    """Note which wheels are on the road, and mark the tiles that the car touches."""
    for wheel in range(WHEELS):
        car.on_road[wheel] = False
    x, y = car.x, car.y
    for i in range(car.tile_count):
        if (circles[i].x - x) ** 2 + (circles[i].y - y) ** 2 > (circles[i].radius + CAR_REACH) ** 2:
            continue
        for wheel in range(WHEELS):
            if marks[i] == VISITED and car.on_road[wheel]:
                continue
            dx, dy = rotate(WHEEL_POSITIONS[wheel, 0], WHEEL_POSITIONS[wheel, 1], body)
            axle = axles[wheel // FRONT_WHEELS]
            if _touches(tiles[i], x + dx, y + dy, axle, (WHEEL_HALF_WIDTH, WHEEL_RADIUS)):
                car.on_road[wheel] = True
                _visit(car, marks, i)
        if marks[i] == UNTOUCHED and _wing_touches(tiles[i], x, y, axles[1]):
            marks[i] = BRUSHED


@kernel
def _wing_touches(tile: np.record, x: float, y: float, axle: Vector) -> bool:
    for wing in range(len(WING_POSITIONS)):
        dx, dy = rotate(WING_POSITIONS[wing, 0], WING_POSITIONS[wing, 1], axle)
        if _touches(tile, x + dx, y + dy, axle, (WING_HALF_SIZES[wing, 0], WING_HALF_SIZES[wing, 1])):
            return True
    return False


@kernel
def _visit(car: np.record, marks: np.ndarray, tile: int) -> None:
    if marks[tile] != VISITED:
        marks[tile] = VISITED
        car.tiles_visited += 1
        fraction = car.tiles_visited / car.tile_count
        car.lap_finished |= fraction == 1 or (tile == 0 and fraction > LAP_FRACTION)


@kernel
def _drive_wheel(car: np.record, wheel: int, axle: Vector, brake: float) -> None:
    """Apply the engine, the brake and the tyre's friction to one wheel, as if it were a free body."""
    spin = car.wheel_spin[wheel]
    if wheel >= FRONT_WHEELS:
        spin += DT * ENGINE_POWER * car.throttle / SPIN_INERTIA / (abs(spin) + STALL_SPIN)
    if brake >= BRAKE_LOCK:
        spin = 0.0
    elif brake > 0:
        spin -= math.copysign(min(BRAKE_SLOWING * brake, abs(spin)), spin)
    car.wheel_phase[wheel] += spin * DT

    sideways, forward = rotate(car.wheel_vx[wheel], car.wheel_vy[wheel], (axle[0], -axle[1]))
    slip = spin * WHEEL_RADIUS - forward
    grip = ROAD_GRIP if car.on_road[wheel] else GRASS_GRIP
    stiffness = grip / max(math.sqrt(slip**2 + sideways**2), grip / TYRE_STIFFNESS)
    car.wheel_spin[wheel] = spin - DT * stiffness * slip * WHEEL_RADIUS / SPIN_INERTIA
    force_x, force_y = rotate(-stiffness * sideways, stiffness * slip, axle)
    car.wheel_vx[wheel] += DT * force_x / WHEEL_MASS
    car.wheel_vy[wheel] += DT * force_y / WHEEL_MASS


@kernel
def _turn_front_wheels(car: np.record, target: float) -> None:
    """Box2D notices the joint's limit a step late, and then leaves an overshoot of up to 2°."""
    rate = min(max(STEER_GAIN * (target - car.steer), -MAX_STEER_RATE), MAX_STEER_RATE)
    at_limit = abs(car.steer) >= STEER_LIMIT
    if at_limit and rate * car.steer > 0:
        rate = 0.0
    # The motor pushes back on the hull.
    car.yaw_rate -= FRONT_WHEELS * WHEEL_INERTIA * (rate - car.steer_rate) / OWN_INERTIA
    car.steer_rate = rate
    car.steer += rate * DT
    if at_limit:
        car.steer = math.copysign(min(abs(car.steer), STEER_LIMIT + b2_angularSlop), car.steer)


@kernel
def _common_motion(car: np.record, body: Vector) -> tuple[float, float, float]:
    """The velocity and yaw rate of one rigid body with the momentum of the hull and the wheels."""
    arm_x, arm_y = rotate(0.0, HULL_ARM, body)
    px, py = HULL_MASS * car.vx, HULL_MASS * car.vy
    angular = OWN_INERTIA * car.yaw_rate + arm_x * py - arm_y * px
    for wheel in range(WHEELS):
        arm_x, arm_y = rotate(WHEEL_ARMS[wheel, 0], WHEEL_ARMS[wheel, 1], body)
        px += WHEEL_MASS * car.wheel_vx[wheel]
        py += WHEEL_MASS * car.wheel_vy[wheel]
        angular += WHEEL_MASS * (arm_x * car.wheel_vy[wheel] - arm_y * car.wheel_vx[wheel])
    return px / MASS, py / MASS, angular / INERTIA


@kernel
def _capped_velocity(vx: float, vy: float, yaw_rate: float, arm: Vector) -> Vector:
    vx, vy = vx - yaw_rate * arm[1], vy + yaw_rate * arm[0]
    if vx**2 + vy**2 <= MAX_SPEED**2:
        return vx, vy
    scale = MAX_SPEED / math.sqrt(vx**2 + vy**2)
    return vx * scale, vy * scale


@kernel
def _move(car: np.record, body: Vector) -> None:
    vx, vy, yaw_rate = _common_motion(car, body)
    car.yaw_rate = yaw_rate
    car.vx, car.vy = _capped_velocity(vx, vy, yaw_rate, rotate(0.0, HULL_ARM, body))
    for wheel in range(WHEELS):
        arm = rotate(WHEEL_ARMS[wheel, 0], WHEEL_ARMS[wheel, 1], body)
        car.wheel_vx[wheel], car.wheel_vy[wheel] = _capped_velocity(vx, vy, yaw_rate, arm)

    # Box2D caps each body's speed separately, so at top speed they disagree again.
    vx, vy, yaw_rate = _common_motion(car, body)
    car.angle += DT * yaw_rate
    old_x, old_y = rotate(0.0, CENTRE, body)
    new_x, new_y = rotate(0.0, CENTRE, direction(car.angle))
    car.x += DT * vx + old_x - new_x
    car.y += DT * vy + old_y - new_y


@kernel
def _pay(car: np.record) -> float:
    reward = (car.tiles_visited - car.tiles_paid) * LAP_REWARD / car.tile_count - STEP_COST
    car.tiles_paid = car.tiles_visited
    car.off_field = max(abs(car.x), abs(car.y)) > PLAYFIELD
    return OFF_FIELD_REWARD if car.off_field else reward


@kernel
def touch_start_tiles(
    cars: np.ndarray, new: np.ndarray, tiles: np.ndarray, circles: np.ndarray, marks: np.ndarray
) -> None:
    """Find the first contacts of new cars, whose wheels Gymnasium places as if the car faced +y."""
    for i in new:
        car, axle = cars[i], direction(cars[i].angle)
        slot = car.track_slot
        _find_contacts(car, tiles[slot], circles[slot], marks[i], direction(0.0), (axle, axle))


@kernel
def step_cars(
    cars: np.ndarray,
    active: np.ndarray,
    actions: np.ndarray,
    tiles: np.ndarray,
    circles: np.ndarray,
    marks: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
) -> None:
    """Advance the active cars by one frame, filling `rewards` and `terminated`."""
    for n, i in enumerate(active):
        car, slot = cars[i], cars[i].track_slot
        steer, gas, brake = actions[n, 0], actions[n, 1], actions[n, 2]
        body, front = direction(car.angle), direction(car.angle + car.steer)
        # A reset leaves the rear wheels as askew as the front ones, until their motors have had a step.
        axles = (front, body if car.steps else front)
        car.throttle = min(max(gas, 0.0), 1.0, car.throttle + THROTTLE_RISE)
        for wheel in range(WHEELS):
            _drive_wheel(car, wheel, axles[wheel // FRONT_WHEELS], brake)
        # Box2D looks for contacts before it moves the bodies, so grip and reward lag the picture.
        _find_contacts(car, tiles[slot], circles[slot], marks[i], body, axles)
        _turn_front_wheels(car, -steer)
        _move(car, body)
        car.steps += 1
        rewards[n] = _pay(car)
        terminated[n] = car.lap_finished or car.off_field
