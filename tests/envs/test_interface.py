"""Any Gymnasium environment, through the adapter."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple, flatten
from rcrc_kit import CARTPOLE, drive, random_agent, register_toy, tiny

import rcrc_keras as rc
from rcrc_keras.envs.arena import interface_of
from rcrc_keras.envs.making import make_env
from rcrc_keras.envs.spaces.interface import Interface

VECTOR = Box(-1, 1, (3,))
PICTURE = Box(0, 255, (20, 30, 3), np.uint8)
MIXED = Tuple([Discrete(3, start=2), Dict(a=VECTOR, b=MultiDiscrete([2, 3])), MultiBinary(2)])
PARTLY_BOUNDED = Box(np.float32([-3, 0, -np.inf]), np.float32([5, np.inf, np.inf]))


@pytest.mark.parametrize(
    ("observations", "key", "actions"),
    [
        (VECTOR, None, Discrete(3, start=-1)),
        (Box(-1, 1, (2, 2)), None, MultiDiscrete([2, 3], start=[5, -1])),
        (Dict(screen=PICTURE, other=Discrete(2)), "screen", PARTLY_BOUNDED),
        (Box(0, 1, (9, 9)), None, Box(-2, 2, (2, 2))),
        (MIXED, None, MultiBinary(3)),
    ],
    ids=["discrete", "multidiscrete", "dict", "grey", "tuple"],
)
def test_spaces_train_save_and_evaluate_as_a_plain_loop(
    observations, key, actions, pool, tmp_path, monkeypatch
):
    config = tiny(env=register_toy(monkeypatch, observations, actions), observation=key, max_steps=6)
    agent = rc.train(config.replace(generations=1), tmp_path, pool, progress=False).agent
    scores = [drive(agent, make_env(config), seed)[2] for seed in range(4)]
    assert len(set(scores)) > 1
    np.testing.assert_allclose(rc.evaluate(agent, 4, workers=pool, progress=False).scores, scores, atol=1e-4)


def test_rendered_frames_can_be_the_observation():
    config = tiny(**CARTPOLE, observation="render")
    agent = random_agent(config)
    observations, _, _ = drive(agent, make_env(config.replace(max_steps=2)), 0)
    assert observations[0].shape == agent.interface.observation_shape == (400, 600, 3)


@pytest.mark.parametrize("space", [Discrete(4, start=-1), MIXED])
def test_choices_and_tuples_are_read_as_gymnasium_flattens_them(space):
    interface = Interface.model_validate_json(Interface.of(space, Discrete(2)).model_dump_json())
    space.seed(0)
    for observation in (space.sample() for _ in range(10)):
        np.testing.assert_array_equal(interface.read(observation, tiny()), flatten(space, observation))


def test_an_observation_outside_its_choices_is_named():
    agent = random_agent(tiny(env="FrozenLake-v1"))
    with pytest.raises(rc.InputError, match="not one of the environment's choices"):
        agent.act(16, agent.initial_state())


@pytest.mark.parametrize(
    ("shape", "planes"),
    [
        ((3, 48, 48), lambda x: list(x)),
        ((12, 48, 48), lambda x: list(x)),
        ((48, 48, 12), lambda x: [x[..., c] for c in range(12)]),
        ((2, 48, 48, 3), lambda x: [frame[..., c] for frame in x for c in range(3)]),
    ],
)
def test_each_plane_of_a_stack_becomes_a_channel(shape, planes):
    space, config = Box(0, 255, shape, np.uint8, seed=0), tiny(**CARTPOLE, image_size=48)
    interface, picture = Interface.of(space, Discrete(2)), space.sample()
    prepared = interface.prepare(picture[None], config)[0]
    assert prepared.shape == interface.input_shape(config)
    np.testing.assert_array_equal(prepared, np.dstack(planes(picture)))


def test_rescaling_maps_only_true_bounds_to_one():
    space = Box(np.float32([0, -np.inf, -3e38, 2]), np.float32([255, np.inf, 3e38, 2]))
    prepared = Interface.of(space, Discrete(2), rescale=True).prepare(
        np.array([[0, 7, 7, 2], [255, 0, 0, 2]]), tiny()
    )
    assert prepared.tolist() == [[-1, 7, 7, 2], [1, 0, 0, 2]]


def test_bounded_actions_span_their_range_and_others_are_only_clipped():
    actions = Interface.of(VECTOR, PARTLY_BOUNDED).actions
    logits = np.float32([[-50, -50, -50], [0, 0, 0], [50, 50, 50]])
    assert actions.squash(logits).tolist() == [[-3, 0, -50], [1, 0, 0], [5, 50, 50]]
    np.testing.assert_allclose(actions.squash(actions.logits_for(np.array([[2, 3, -4]]))), [[2, 3, -4]])


def test_each_choice_is_the_largest_of_its_own_logits():
    actions = Interface.of(VECTOR, MultiDiscrete([2, 3], start=[5, -1])).actions
    assert actions.squash(np.array([[0, 1, 9, 2, 3], [9, 8, 0, 1, 2]])).tolist() == [[6, -1], [5, 1]]


@pytest.mark.parametrize(
    ("observations", "key", "actions", "message"),
    [
        (Text(3), None, None, "must be Box, Discrete"),
        (Dict(screen=PICTURE, speed=VECTOR), None, None, "'screen' holds one. Name one key"),
        (Discrete(10**12), None, None, "at most 4096 numbers"),
        (Dict(screen=VECTOR), "scren", None, "'scren' is no key"),
        (VECTOR, "screen", None, "'screen' is no key"),
        (VECTOR, "render", None, "cannot draw pictures"),
        (Box(-1, 1, (100, 100)), None, None, "at most 4096 numbers"),
        (VECTOR, None, Tuple([VECTOR]), "Actions must be"),
        (VECTOR, None, Discrete(1000), "At most 256 actions"),
    ],
)
def test_an_unsupported_space_is_named(observations, key, actions, message, monkeypatch):
    with pytest.raises(rc.InputError, match=message):
        interface_of(tiny(env=register_toy(monkeypatch, observations, actions), observation=key))


@pytest.mark.parametrize("changes", [{"env": "CartPol-v1"}, {"env": "CartPole-v1", "env_kwargs": {"x": 1}}])
def test_an_environment_that_cannot_be_made_is_named(changes):
    with pytest.raises(rc.InputError, match="Cannot make the environment 'CartPol"):
        interface_of(tiny(**changes))
