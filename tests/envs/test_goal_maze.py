"""The maze, its layouts and its exact solution."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse.csgraph import shortest_path

from rcrc_keras import GoalMaze, random_layout
from rcrc_keras.envs.maze.oracle import action_values, labelled_images, optimal_actions, optimal_share
from rcrc_keras.errors import InputError

SMALL = "...\n.#.\n..G"
RIGHT, LEFT, UP, DOWN = range(4)


def test_gymnasium_accepts_it():
    check_env(gym.make("GoalMaze-v0", render_mode="rgb_array").unwrapped)


def test_a_new_process_makes_it_by_name_without_tensorflow():
    code = "import sys, gymnasium; env = gymnasium.make('rcrc_keras:GoalMaze-v0')\n"
    code += "assert env.reset()[0].shape == (30, 30) and 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_moves_and_rewards():
    maze = GoalMaze(SMALL)
    maze.reset(options={"start": (0, 0)})
    walk = [maze.step(action) for action in (UP, RIGHT, DOWN, LEFT, RIGHT, RIGHT, DOWN, DOWN)]
    assert [step[1] for step in walk] == [-1, 0, -1, 0, 0, 0, 0, 1]
    assert [step[4]["cell"] for step in walk[:4]] == [(0, 0), (0, 1), (0, 1), (0, 0)]
    assert [step[2] for step in walk] == [False] * 7 + [True]
    with pytest.raises(gym.error.ResetNeeded):
        maze.step(UP)


def test_episodes_are_truncated():
    maze = GoalMaze(SMALL, max_steps=2)
    maze.reset(options={"start": (0, 0)})
    assert [maze.step(UP)[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_clean_image():
    image, _ = GoalMaze(SMALL, noise=0).reset(options={"start": (0, 2)})
    np.testing.assert_array_equal(image, np.kron([[1, 1, 0], [1, 0, 1], [1, 1, 0.5]], np.ones((5, 5))))


def test_noise_is_a_variance_before_clipping():
    goal = GoalMaze(SMALL, noise=0.1).images(np.zeros((2000, 2), int), np.random.default_rng(0))[:, 10:, 10:]
    assert np.mean(goal == 1) == pytest.approx(stats.norm.sf(0.5, scale=0.1**0.5), abs=0.004)


@pytest.mark.parametrize(
    "text",
    [
        "...\r\n.#.\r\n..G\r\n",
        "...\r.#.\r..G",
        "\ufeff" + SMALL,
        SMALL.lower(),
        "\n  ...\n\n  .#. \n\t..G\n\n",
    ],
)
def test_other_spellings_give_the_same_maze(text, tmp_path):
    file = tmp_path / "maze.txt"
    file.write_bytes(text.encode())
    for layout in (text, file, str(file)):
        assert GoalMaze(layout).grid.tolist() == [list("..."), list(".#."), list("..G")]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("...\n\n..\n..G", "ragged: line 3 has 2 cells and line 1 has 3"),
        ("...\n.x.\n..G", "'x' at line 2, column 2"),
        (".G.x", "'x' at line 1, column 4"),
        ("...\n...", "no goal in lines 1 to 2"),
        (".#.\n.#G", "line 2, column 3 that is unreachable from line 1, column 1"),
        ("G#", "no floor"),
        (" \n", "empty"),
        ("G" + "." * 100, "limit of 100×100"),
        ("missing.txt", "Cannot read the layout file missing.txt"),
        (7, "text or a path"),
    ],
)
def test_a_faulty_layout_names_the_place(layout, message):
    with pytest.raises(InputError, match=message):
        GoalMaze(layout)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings_give_the_same_maze(tmp_path, encoding):
    (file := tmp_path / "mon dédale.txt").write_text(SMALL, encoding, newline="\r\n")
    assert GoalMaze(file).grid.tolist() == GoalMaze(SMALL).grid.tolist()


@pytest.mark.parametrize(
    ("data", "message"), [(b".\xe9G", "Save it as UTF-8"), (b"." * 10**6, "too large")], ids=["bytes", "size"]
)
def test_a_file_that_is_no_maze_is_refused(tmp_path, data, message):
    (tmp_path / "maze.txt").write_bytes(data)
    with pytest.raises(InputError, match=message):
        GoalMaze(tmp_path / "maze.txt")


@pytest.mark.parametrize("options", [{"noise": -1}, {"noise": np.nan}, {"noise": "0.1"}, {"max_steps": 0}])
def test_bad_settings(options):
    with pytest.raises(InputError, match=next(iter(options))):
        GoalMaze(**options)


@pytest.mark.parametrize(
    ("start", "message"),
    [((1, 1), "a wall"), ((2, 2), "the goal"), ((-1, 0), "outside"), ((0.5, 0), "whole"), (3, "whole")],
)
def test_bad_starts(start, message):
    with pytest.raises(InputError, match=message):
        GoalMaze(SMALL).reset(options={"start": start})


@pytest.mark.parametrize("action", [-1, 4, 1.5, "up", [0, 1]])
def test_bad_actions(action):
    maze = GoalMaze()
    maze.reset()
    with pytest.raises(InputError, match="0 to 3"):
        maze.step(action)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(2, 8), st.integers(2, 8), st.integers(0, 1000))
def test_value_iteration_agrees_with_graph_search(rows, columns, seed):
    maze = GoalMaze(random_layout(rows, columns, seed))
    cells = np.argwhere(maze.grid != "#")
    adjacent = np.abs(cells[:, None] - cells).sum(axis=2) == 1
    distance = np.full((rows + 2, columns + 2), np.inf)
    distance[tuple(cells.T + 1)] = shortest_path(adjacent)[(maze.grid[tuple(cells.T)] == "G").argmax()]
    here, floor = distance[1:-1, 1:-1], maze.grid == "."
    neighbours = np.dstack([distance[1:-1, 2:], distance[1:-1, :-2], distance[:-2, 1:-1], distance[2:, 1:-1]])
    np.testing.assert_allclose(action_values(maze).max(axis=2)[floor], 0.9 ** (here[floor] - 1))
    np.testing.assert_array_equal(optimal_actions(maze)[floor], (neighbours < here[..., None])[floor])


def test_default_layout_has_the_class_counts_of_the_paper():
    _, labels = labelled_images(GoalMaze(), 1, np.random.default_rng(0))
    assert np.bincount(labels).tolist() == [7, 10, 2, 11, 5, 1]


def test_scoring_counts_any_optimal_action():
    assert optimal_share(GoalMaze(SMALL), lambda images: np.full(len(images), RIGHT), 70) == 4 / 7
