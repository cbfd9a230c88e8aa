"""Any Gymnasium environment, through the adapter."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple, flatten
from hypothesis import given, settings
from hypothesis import strategies as st
from rcrc_kit import (
    CARTPOLE,
    Toy,
    drive,
    interface_of,
    make_env,
    quick,
    random_agent,
    register_toy,
    tiny,
    trained,
)

import rcrc_keras as rc
from rcrc_keras.envs.spaces.interface import Interface

VECTOR = Box(-1, 1, (3,))
PICTURE = Box(0, 255, (20, 30, 3), np.uint8)
MIXED = Tuple([Discrete(3, start=2), Dict(a=VECTOR, b=MultiDiscrete([2, 3])), MultiBinary(2)])
PARTLY_BOUNDED = Box(np.float32([-3, 0, -np.inf]), np.float32([5, np.inf, np.inf]))


def interface_for(observations, actions, **settings):
    return Interface.of(Toy(observations, actions), tiny(**settings))


@pytest.mark.parametrize(
    ("observations", "key", "actions"),
    [
        (VECTOR, None, Discrete(3, start=-1)),
        (Box(-1, 1, (2, 2)), None, MultiDiscrete([2, 3], start=[5, -1])),
        (Dict(screen=PICTURE, other=Discrete(2)), "screen", PARTLY_BOUNDED),
        (Box(0, 1, (9, 9)), None, Box(-2, 2, (2, 2))),
        (MIXED, None, MultiBinary(3)),
        (Dict(screen=PICTURE, speed=VECTOR), None, Discrete(3)),
        (Dict(left=PICTURE, depth=Box(0, np.inf, (16, 16)), gear=Discrete(2)), None, Discrete(3)),
        (Box(-1, 1, (16, 16, 3)), None, Box(-0.1, 0.7, (2,), np.float64)),
    ],
    ids=[
        "discrete",
        "multidiscrete",
        "dict",
        "grey",
        "tuple",
        "picture and vector",
        "two pictures",
        "signed",
    ],
)
def test_spaces_train_save_and_evaluate_as_a_plain_loop(observations, key, actions, tmp_path, monkeypatch):
    config = tiny(env=register_toy(monkeypatch, observations, actions), observation=key, max_steps=6)
    agent = rc.train(config.replace(generations=1), tmp_path, 1, progress=False).agent
    scores = [drive(agent, make_env(config), seed)[2] for seed in range(4)]
    assert len(set(scores)) > 1
    np.testing.assert_allclose(rc.evaluate(agent, 4, workers=1, progress=False).scores, scores, atol=1e-4)


def test_rendered_frames_can_be_the_observation(tmp_path):
    config = tiny(**CARTPOLE, observation="render")
    agent = random_agent(config)
    observations, _, _ = drive(agent, make_env(config.replace(max_steps=2)), 0)
    assert observations[0].shape == agent.interface.pictures[0].shape == (400, 600, 3)
    run = trained(config.replace(generations=1, max_steps=2, population=2), tmp_path)
    assert rc.record(run, tmp_path / "pole.gif", max_steps=3) == 3


@pytest.mark.parametrize("space", [Discrete(4, start=-1), MIXED])
def test_choices_and_tuples_are_read_as_gymnasium_flattens_them(space):
    interface = Interface.model_validate_json(interface_for(space, Discrete(2)).model_dump_json())
    space.seed(0)
    for observation in (space.sample() for _ in range(10)):
        np.testing.assert_array_equal(interface.encode([observation], 16)[0][0], flatten(space, observation))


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
    space = Box(0, 255, shape, np.uint8, seed=0)
    interface, picture = interface_for(space, Discrete(2)), space.sample()
    prepared = interface.encode([picture], 48)[0][0]
    assert prepared.shape == (48, 48, interface.pictures[0].channels)
    np.testing.assert_array_equal(prepared, np.dstack(planes(picture)))


def test_rescaling_maps_only_true_bounds_to_one():
    space = Box(np.float32([0, -np.inf, -3e38, 2]), np.float32([255, np.inf, 3e38, 2]))
    (prepared,) = interface_for(space, Discrete(2), rescale=True).encode(
        np.array([[0, 7, 7, 2], [255, 0, 0, 2]]), 16
    )
    assert prepared.tolist() == [[-1, 7, 7, 2], [1, 0, 0, 2]]


def test_bounded_actions_span_their_range_and_others_are_only_clipped():
    actions = interface_for(VECTOR, PARTLY_BOUNDED).actions
    logits = np.float32([[-50, -50, -50], [0, 0, 0], [50, 50, 50]])
    assert actions.squash(logits).tolist() == [[-3, 0, -50], [1, 0, 0], [5, 50, 50]]
    np.testing.assert_allclose(actions.squash(actions.logits_for(np.array([[2, 3, -4]]))), [[2, 3, -4]])


def test_each_choice_is_the_largest_of_its_own_logits():
    actions = interface_for(VECTOR, MultiDiscrete([2, 3], start=[5, -1])).actions
    assert actions.squash(np.array([[0, 1, 9, 2, 3], [9, 8, 0, 1, 2]])).tolist() == [[6, -1], [5, 1]]


@pytest.mark.parametrize(
    ("observations", "key", "actions", "message"),
    [
        (Text(3), None, None, "must be Box, Discrete"),
        (Discrete(10**12), None, None, "at most 4096 numbers"),
        (Dict(screen=VECTOR), "scren", None, "'scren' is no key"),
        (VECTOR, "screen", None, "'screen' is no key"),
        (VECTOR, "render", None, "cannot draw pictures"),
        (Box(-np.inf, np.inf, (100, 100)), None, None, "at most 4096 numbers"),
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


@pytest.mark.parametrize(
    ("space", "kind", "expected"),
    [
        (Box(0, 1, (8, 16)), "auto", "a vector of 128 numbers"),
        (Box(0, 1, (8, 16)), "picture", "a picture (8, 16) from 0 to 1"),
        (Box(-1, 1, (64, 64, 3)), "auto", "a picture (64, 64, 3) from -1 to 1"),
        (Box(-1, 1, (16, 16)), "auto", "a picture (16, 16) from -1 to 1"),
        (Box(-1, 1, (16, 16)), "vector", "a vector of 256 numbers"),
        (Box(0, np.inf, (32, 32)), "auto", "a picture (32, 32) from 0 to inf"),
        (Box(0, 1, (8, 8, 12), np.int8), "auto", "a vector of 768 numbers"),
    ],
)
def test_the_kind_is_guessed_or_stated_and_is_printed(space, kind, expected, tmp_path, monkeypatch, capsys):
    config = tiny(env=register_toy(monkeypatch, space), observation_kind=kind, generations=1, max_steps=2)
    rc.train(config, tmp_path, 1)
    assert f"reading {expected}." in capsys.readouterr().err


def test_a_vector_cannot_be_stated_to_be_a_picture():
    with pytest.raises(rc.InputError, match="observation_kind 'picture'"):
        interface_for(VECTOR, Discrete(2), observation_kind="picture")


@pytest.mark.parametrize(
    ("space", "values", "shades"),
    [
        (Box(-1, 1, (16, 16)), [-1, -0.6, 1], [0, 51, 255]),
        (Box(0, 255, (16, 16)), [0, 0.9, 255], [0, 1, 255]),  # a dark frame is not one in 0..1
        (Box(0, 65535, (16, 16), np.uint16), [0, 13107, 65535], [0, 51, 255]),
        (Box(-128, 127, (16, 16), np.int8), [-128, 0, 127], [0, 128, 255]),
        (Box(0, 1, (16, 16), bool), [False, True], [0, 255]),
        (Box(0, np.inf, (16, 16)), [0, 3, 255, np.inf], [0, 32, 128, 255]),
    ],
)
def test_a_pictures_range_becomes_the_shades_of_a_byte(space, values, shades):
    interface = interface_for(space, Discrete(2))
    found = [interface.encode([np.full((16, 16), value, space.dtype)], 8)[0] for value in values]
    assert [np.unique(picture).item() for picture in found] == shades


def test_every_leaf_of_a_mixed_observation_moves_the_action(monkeypatch):
    space = Dict(left=PICTURE, right=PICTURE, speed=VECTOR, gear=Discrete(9), seed=0)
    agent = random_agent(tiny(env=register_toy(monkeypatch, space, VECTOR)), scale=0.1)
    usual, other = space.sample(), space.sample()
    observations = [usual, *(usual | {key: other[key]} for key in space)]
    assert len({agent.act(each, agent.initial_state())[0].tobytes() for each in observations}) == 5


@st.composite
def action_spaces(draw):
    shape = draw(st.sampled_from([(), (1,), (3,), (2, 2)]))
    whole, start = draw(st.sampled_from([np.int8, np.uint8, np.int32, np.int64])), draw(st.integers(0, 100))
    low = draw(st.sampled_from([-np.inf, -1000.1, -0.3, 0.1, 1 / 3]))
    high = draw(st.sampled_from([1 / 3, 0.7, np.pi, 6000.3, np.inf]))
    real = draw(st.sampled_from([np.float16, np.float32, np.float64]))
    boxes = [Box(real(low), real(high), shape, real)] * 3
    choices = [
        Discrete(3, start=start, dtype=whole),
        MultiDiscrete(np.full(shape or (2,), 3), whole, start=np.full(shape or (2,), start)),
        MultiBinary(shape or 2),
    ]
    return draw(st.sampled_from(boxes + choices))


@pytest.mark.filterwarnings("ignore:.*Casting input")  # an action with no axes is a NumPy scalar
@given(action_spaces(), st.sampled_from(["cma", "gradient"]))
@settings(quick, max_examples=30)
def test_every_action_is_in_its_space(tmp_path_factory, space, search):
    """`Toy` checks each one."""
    config = tiny(env=lambda: Toy(VECTOR, space), search=search, sigma=30, generations=1, max_steps=4)
    run = trained(config, tmp_path_factory.mktemp("run"))
    for agent in (run.agent, random_agent(config, scale=100)):
        for observation in np.eye(3):
            assert space.contains(agent.act(observation, agent.initial_state())[0])
