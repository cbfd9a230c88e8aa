import numpy as np
import pytest
from rcrc_kit import tiny

from rcrc_keras.agents.rollout import Episodes
from rcrc_keras.training.curriculum import Curriculum


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("replay", [0, 0.25, 0.5])
def test_the_worst_share_of_the_seeds_comes_again_and_the_rest_are_new(replay, shared):
    curriculum = Curriculum(tiny(population=2, episodes=8, replay=replay, shared_tracks=shared))
    first, scores = curriculum.seeds(1), np.random.default_rng(0).normal(size=16)
    row = curriculum.note(first, Episodes(scores, np.full(16, 5), *np.ones((2, 16), bool)))
    ranked = sorted(set(first), key=lambda seed: scores[first == seed].mean())
    second = curriculum.seeds(2)
    assert len(set(second)) == len(ranked) == (8 if shared else 16)
    assert set(second) & set(first) == set(ranked[: int(replay * len(ranked))])
    assert np.isin(second[:8], first).sum() == 8 * replay
    members = sorted([scores[:8].mean(), scores[8:].mean()])
    assert row == pytest.approx(
        {"frames": 80, "episodes": 16, "worst": members[0], "mean": scores.mean(), "best": members[1]}
    )
