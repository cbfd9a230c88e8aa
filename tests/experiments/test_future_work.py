import numpy as np
import pandas as pd
import pytest
from rcrc_kit import random_agent, tiny

import rcrc_keras as rc
from rcrc_keras.envs.maze.flickering import FlickeringMaze
from rcrc_keras.envs.maze.oracle import action_values, optimal_return
from rcrc_keras.experiments.beyond import maze_memory, prediction, side_by_side
from rcrc_keras.models.extractors.random_network.keras_layers import build_reservoir
from rcrc_keras.models.helm.network import Dense, Network

MAZE = rc.GoalMaze(layout="...\n.#.\n..G", noise=0)


def test_copies_are_compared_with_one_extractor_of_their_total_width(monkeypatch):
    def ablate(base, variants, seeds, *_):
        configs = {name: base.replace(**changes) for name, changes in variants.items()}
        rows = [
            (name, seed, 100 * seed + config.extractors * (config.features + config.reservoir + 1))
            for name, config in configs.items()
            for seed in seeds
        ]
        return pd.DataFrame(rows, columns=["variant", "seed", "simulator_mean"])

    monkeypatch.setattr(side_by_side, "ablate", ablate)
    table = side_by_side.summary(side_by_side.side_by_side_scores(tiny(), [1, 2, 4], [0, 1], 1, 1, "", None))
    assert list(table.index) == [(8, 1), (16, 1), (16, 2), (32, 1), (32, 4)]
    assert list(table.over_single.dropna()) == [1, 3]


def test_prediction_ignores_the_training_precision(tmp_path):
    driver, watcher = random_agent(tiny(max_steps=66)), tiny(features=32)
    for name in ("float32", "int16"):
        (tmp_path / name).mkdir()
    plain, rounded = (
        prediction.prediction_errors(driver, watcher.replace(precision=name), [0], 2, 2, tmp_path / name)
        for name in ("float32", "int16")
    )
    pd.testing.assert_series_equal(plain.error, rounded.error, check_exact=True)


def test_recorded_states_are_those_that_a_forecast_steps_through():
    watcher = tiny(seed=3, features=6)
    drives = prediction.record_drives(random_agent(tiny(max_steps=60)), watcher, [0, 1])
    for visual, state, action in drives:
        assert (visual.shape, action.shape) == ((10, 6), (10, 3))
        np.testing.assert_allclose(
            build_reservoir(watcher)(visual[1:], [state[:-1]])[0], state[1:], atol=1e-5
        )


def test_a_world_that_is_linear_in_the_reservoir_and_action_is_forecast_exactly():
    rng, cell = np.random.default_rng(0), build_reservoir(tiny(input_scale=1))
    law = rng.normal(0, 0.12, (8 + 3, 4)).astype(np.float32)
    visual, state, steps = np.zeros((12, 4), np.float32), np.zeros((12, 8), np.float32), []
    for action in rng.uniform(-1, 1, (40, 12, 3)).astype(np.float32):
        state = np.asarray(cell(visual, [state])[0])
        steps.append((visual, state, action))
        visual = np.hstack([state, action]) @ law
    parts = [np.array(part) for part in zip(*steps, strict=True)]
    drives = [prediction.Drive(*(part[:, car] for part in parts)) for car in range(12)]

    table = prediction.compare_predictors(drives[:8], drives[8:10], drives[10:], cell, horizon=5)
    errors = table.pivot_table("error", "steps", "predictor")
    assert (errors["reservoir and action"] < 1e-3 * errors["the mean"]).all()
    assert (errors[["no action", "no reservoir"]].min(axis=1) > 10 * errors["reservoir and action"]).all()
    held_out = parts[0][:, 10:]
    assert errors["nothing changes"][3] == pytest.approx(np.mean((held_out[3::10] - held_out[::10]) ** 2))
    with pytest.raises(rc.InputError, match="Lower horizon"):
        prediction.compare_predictors(drives, drives, drives, cell, horizon=40)


def test_a_dropped_frame_hides_the_agent():
    arena = FlickeringMaze(MAZE, np.zeros((2000, 2), int), 0.3, np.random.default_rng(0))
    (images,) = arena.observe(np.arange(2000))
    dropped = (images == MAZE.background.ravel()).all(axis=1)
    assert dropped.mean() == pytest.approx(0.3, abs=0.03)
    assert (images[~dropped] == MAZE.reset(options={"start": (0, 0)})[0].ravel()).all()


def exact_walker(dropout=0, cell=None):
    """Its nodes are 1 for the agent's cell and otherwise 0, read off the clean image."""
    shown = MAZE.background.ravel() - MAZE.images(MAZE.free_cells).reshape(len(MAZE.free_cells), -1)
    return maze_memory.Walker(MAZE, dropout, Network([Dense(-shown.T / 25, np.ones(len(shown)))]), cell)


def test_transitions_link_each_step_to_the_cell_that_it_reached():
    walked = exact_walker().walk(MAZE.free_cells.repeat(5, axis=0), None, 0, 6, np.random.default_rng(0))
    cells, steps = MAZE.free_cells[walked.features[:, :7].argmax(axis=1)], walked.transitions()
    assert 0 < steps.terminal.sum() < len(steps.terminal)
    for before, action, reward, after, terminal in zip(*steps, strict=True):
        target, earned = MAZE.move(tuple(cells[before]), action)
        assert reward == earned
        assert terminal or target == tuple(cells[after])


def test_the_best_policy_scores_the_optimum_and_is_learned_from_clear_frames():
    walker, rng = exact_walker(), np.random.default_rng(0)
    optimum = np.mean(0.9 ** (np.array([4, 3, 2, 3, 1, 2, 1]) - 1))  # from the lengths of the shortest paths
    assert optimal_return(MAZE) == pytest.approx(optimum)
    best = Dense(np.vstack([action_values(MAZE)[tuple(MAZE.free_cells.T)], np.zeros((4, 4))]), np.zeros(4))
    for values in (best, walker.learn(200, rng)):
        score = walker.score(values, rng)
        assert score == pytest.approx({"discounted_return": optimum, "reached_goal": 1, "bumps": 0})


def test_the_reservoir_remembers_the_cell_through_a_dropped_frame():
    walker = exact_walker(0.5, build_reservoir(tiny(input_scale=1, reservoir=32)))
    walked = walker.walk(MAZE.free_cells.repeat(100, axis=0), None, 0, 2, np.random.default_rng(0))
    steps, nodes = walked.transitions(), walked.features[:, :7]
    seen = nodes.max(axis=1) > 0.5
    lost = ~steps.terminal & seen[steps.before] & ~seen[steps.after]
    states, earlier = walked.features[steps.after[lost], 11:], nodes[steps.before[lost]]
    recalled = states[1::2] @ np.linalg.lstsq(states[::2], earlier[::2], rcond=1e-4)[0]
    assert np.mean(recalled.argmax(axis=1) == earlier[1::2].argmax(axis=1)) > 0.9


@pytest.mark.parametrize(
    ("condition", "walks", "cause"),
    [((0.1, 1), 20, "dropout"), ((-1, 0), 20, "noise"), ((0, 0), 10**9, "walks")],
)
def test_bad_maze_settings_are_named_before_any_work(condition, walks, cause, tmp_path):
    with pytest.raises(rc.InputError, match=cause):
        maze_memory.memory_scores([(0.1, 0), condition], [0], walks, 16, tmp_path)
    assert not list(tmp_path.iterdir())
