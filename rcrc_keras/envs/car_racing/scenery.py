"""The field, the grass, the road and the kerbs, as a car's camera sees them."""

import math

import numpy as np
from gymnasium.envs.box2d.car_racing import BORDER, GRASS_DIM, PLAYFIELD, WINDOW_H, WINDOW_W

from rcrc_keras.envs.car_racing import raster, tracks
from rcrc_keras.envs.car_racing.kernels import Vector, kernel, rotate
from rcrc_keras.envs.car_racing.physics import UNTOUCHED
from rcrc_keras.envs.car_racing.raster import FULL, ROW, VIEW_HEIGHT, WIDTH, Camera, cell, clip16
from rcrc_keras.envs.car_racing.tracks import NO_KERB, ROAD_GREY, WHITE_KERB

# Every colour is the standard road's grey plus the layers. COVER hides the field and the grass, and FIXED
# marks what keeps its colour on a track of any colours.
GRASS_PAINT = (0, 1, 0, 0, 0)
WHITE_PAINT = (1, 0, 255 - ROAD_GREY, 0, 1)
RED_PAINT = (1, 0, -ROAD_GREY, 1, 1)
BLACK_PAINT = (1, 0, -ROAD_GREY, 0, 1)
FIELD_PAINT = (-1, 0, ROAD_GREY, 0, -1)  # takes the black away again

OUTLINE = 0.55  # window pixels that pygame's antialiased outline adds to a polygon, measured
GRASS_PERIOD = 2 * GRASS_DIM
GRASS_SQUARES = round(PLAYFIELD / GRASS_PERIOD)  # on each side of an axis

VIEW_HALF_WIDTH = WINDOW_W / 2  # window pixels
VIEW_HALF_HEIGHT = VIEW_HEIGHT / raster.Y_SCALE / 2
VIEW_MIDDLE = WINDOW_H - VIEW_HALF_HEIGHT
Tints = tuple[np.int16, np.int16, np.int16]  # of the road, the field and the grass
SNAP_MARGIN = 3.0  # window pixels by which snapping and the outline can move a corner


@kernel
def _in_view(camera: Camera, x: float, y: float, radius: float) -> bool:
    right, up = raster.to_window(camera, x, y)
    outside = max(abs(right - raster.CAR_X) - VIEW_HALF_WIDTH, abs(up - VIEW_MIDDLE) - VIEW_HALF_HEIGHT)
    return outside < radius * camera.zoom + SNAP_MARGIN


@kernel
def _view_bounds(camera: Camera) -> tuple[Vector, Vector]:
    """The lowest and highest corner of a box of the world that holds the whole view."""
    cos, sin = camera.turn
    dx, dy = rotate(0.0, (VIEW_MIDDLE - raster.CAR_Y) / camera.zoom, (cos, -sin))
    reach_x = (VIEW_HALF_WIDTH * abs(cos) + VIEW_HALF_HEIGHT * abs(sin) + SNAP_MARGIN) / camera.zoom
    reach_y = (VIEW_HALF_WIDTH * abs(sin) + VIEW_HALF_HEIGHT * abs(cos) + SNAP_MARGIN) / camera.zoom
    x, y = camera.x + dx, camera.y + dy
    return (x - reach_x, y - reach_y), (x + reach_x, y + reach_y)


@kernel
def _grass_squares(low: float, high: float) -> range:
    first, last = math.ceil((low - GRASS_DIM) / GRASS_PERIOD), math.floor(high / GRASS_PERIOD)
    return range(max(first, -GRASS_SQUARES), min(last + 1, GRASS_SQUARES))


@kernel
def add_field(cells: np.ndarray, camera: Camera) -> None:
    low, high = _view_bounds(camera)
    if max(-low[0], -low[1], high[0], high[1]) > PLAYFIELD:
        raster.add_edge(cells, (0.0, 0.0), (float(WIDTH), 0.0), BLACK_PAINT)
        raster.add_box(cells, camera, (-PLAYFIELD, -PLAYFIELD), (PLAYFIELD, PLAYFIELD), OUTLINE, FIELD_PAINT)
    for i in _grass_squares(low[0], high[0]):
        for j in _grass_squares(low[1], high[1]):
            x, y = i * GRASS_PERIOD, j * GRASS_PERIOD
            if _in_view(camera, x + GRASS_DIM / 2, y + GRASS_DIM / 2, GRASS_DIM / math.sqrt(2)):
                raster.add_box(cells, camera, (x, y), (x + GRASS_DIM, y + GRASS_DIM), OUTLINE, GRASS_PAINT)


@kernel
def _cross_line(
    camera: Camera, left: np.ndarray, right: np.ndarray, ahead: Vector, advance: float
) -> tuple[Vector, Vector]:
    """The ends of a line across the road or a kerb, widened by the outline and moved along the road."""
    left_x, left_y = rotate(advance, OUTLINE, ahead)
    right_x, right_y = rotate(advance, -OUTLINE, ahead)
    return (
        raster.vertex(camera, left[0], left[1], left_x, left_y),
        raster.vertex(camera, right[0], right[1], right_x, right_y),
    )


@kernel
def _front(camera: Camera, tile: np.record, corners: np.ndarray, advance: float) -> tuple[Vector, Vector]:
    ahead = (np.float64(tile.normals[tracks.FRONT_LEFT, 0]), np.float64(tile.normals[tracks.FRONT_LEFT, 1]))
    return _cross_line(camera, corners[tracks.FRONT_LEFT], corners[tracks.FRONT_RIGHT], ahead, advance)


@kernel
def _back(camera: Camera, tile: np.record, corners: np.ndarray) -> tuple[Vector, Vector]:
    ahead = (-np.float64(tile.normals[tracks.BACK_RIGHT, 0]), -np.float64(tile.normals[tracks.BACK_RIGHT, 1]))
    return _cross_line(camera, corners[tracks.BACK_LEFT], corners[tracks.BACK_RIGHT], ahead, -OUTLINE)


@kernel
def _add_kerb(cells: np.ndarray, camera: Camera, tile: np.record, overdrawn: bool) -> None:
    """The outline of the next kerb, if there is one, is painted over this one's front."""
    front_left, front_right = _front(camera, tile, tile.kerb_corners, -OUTLINE if overdrawn else OUTLINE)
    back_left, back_right = _back(camera, tile, tile.kerb_corners)
    paint = WHITE_PAINT if tile.kerb == WHITE_KERB else RED_PAINT
    raster.add_quad(cells, front_left, front_right, back_right, back_left, paint)


@kernel
def _shade(tiles: np.ndarray, marks: np.ndarray, i: int) -> int:
    return tiles[i].shade if marks[i] == UNTOUCHED else 0


@kernel
def _add_stretch(
    cells: np.ndarray, camera: Camera, tiles: np.ndarray, marks: np.ndarray, first: int, end: int
) -> None:
    """Add consecutive tiles. Neighbours share an edge, which only changes the shade."""
    left, right = _back(camera, tiles[first], tiles[first].corners)
    raster.add_edge(cells, right, left, (1, 0, _shade(tiles, marks, first), 0, 0))
    for i in range(first, end):
        tile, shade = tiles[i], _shade(tiles, marks, i)
        next_left, next_right = _front(camera, tile, tile.corners, -OUTLINE)
        raster.add_edge(cells, left, next_left, (1, 0, shade, 0, 0))
        raster.add_edge(cells, next_right, right, (1, 0, shade, 0, 0))
        left, right = next_left, next_right
        if i + 1 == end:
            raster.add_edge(cells, left, right, (1, 0, shade, 0, 0))
        elif shade != _shade(tiles, marks, i + 1):
            raster.add_faint_edge(cells, left, right, shade - _shade(tiles, marks, i + 1))
        if tile.kerb != NO_KERB:
            _add_kerb(cells, camera, tile, i + 1 < len(tiles) and tiles[i + 1].kerb != NO_KERB)


@kernel
def add_road(
    cells: np.ndarray, camera: Camera, tiles: np.ndarray, circles: np.ndarray, marks: np.ndarray
) -> None:
    first = 0
    for i in range(len(tiles) + 1):
        if i == len(tiles) or not _in_view(camera, circles[i].x, circles[i].y, circles[i].radius + BORDER):
            if first < i:
                _add_stretch(cells, camera, tiles, marks, first, i)
            first = i + 1


@kernel
def _tints(colours: np.ndarray, channel: int) -> Tints:
    road, field, grass = colours[0, channel], colours[1, channel], colours[2, channel]
    return np.int16(road - ROAD_GREY), np.int16(field - ROAD_GREY), np.int16(grass - field)


@kernel
def _tinted(level: int, shares: Tints, tints: Tints) -> np.uint8:
    """No tint takes more than the grey away, so with that added, the sum fits in 16 unsigned bits."""
    tints_sum = shares[0] * tints[0] + shares[1] * tints[1] + shares[2] * tints[2]
    raised = np.uint16(min(np.uint16(level), np.uint16(255 * FULL)) + ROAD_GREY * FULL + tints_sum)
    return raster.to_byte(max(raised, np.uint16(ROAD_GREY * FULL)) - ROAD_GREY * FULL)


@kernel
def fill(cells: np.ndarray, colours: np.ndarray, frame: np.ndarray) -> None:
    """Turn the edges into the rows above the dashboard of a (96, 96 × 3) frame, leaving `cells` empty."""
    sums = cells[VIEW_HEIGHT * ROW :]
    sums[:] = 0
    reds, greens, blues = _tints(colours, 0), _tints(colours, 1), _tints(colours, 2)
    for row in range(VIEW_HEIGHT):
        for k in range(ROW):
            sums[k] += cells[cell(row, 0, k)]
            cells[cell(row, 0, k)] = 0
        for x in range(WIDTH):
            grey = clip16(ROAD_GREY * FULL + sums[cell(0, raster.GREY, x)], 0, 255 * FULL)
            bare = FULL - clip16(sums[cell(0, raster.COVER, x)], 0, FULL)
            grass = np.uint16(clip16(sums[cell(0, raster.GRASS, x)], 0, FULL) * bare) >> raster.COVERAGE_BITS
            road = clip16(FULL - bare - clip16(sums[cell(0, raster.FIXED, x)], 0, FULL), 0, FULL)
            shares = np.int16(road), np.int16(bare), np.int16(grass)
            red = 255 * clip16(sums[cell(0, raster.RED, x)], 0, FULL)
            frame[row, 3 * x] = _tinted(grey + red, shares, reds)
            frame[row, 3 * x + 1] = _tinted(grey, shares, greens)
            frame[row, 3 * x + 2] = _tinted(grey, shares, blues)
