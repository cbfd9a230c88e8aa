import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from onnx import numpy_helper, parser
from rcrc_kit import CARTPOLE, Toy, drive, every_model, fitted_agent, random_agent, tiny, trained
from typer.testing import CliRunner

import rcrc_keras as rc
from rcrc_keras import cli
from rcrc_keras.agents.exporting import large_kernels
from rcrc_keras.agents.exporting.raw_inputs import encoded
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.models.backend import keras, tf

PICTURE = spaces.Box(0, 255, (20, 30, 3), np.uint8)
MIXED = spaces.Dict(
    {
        "Front camera": PICTURE,
        "arm": spaces.Tuple([spaces.Box(-3, 5, (2, 3), np.float64), spaces.MultiBinary(2)]),
        "gear": spaces.MultiDiscrete([2, 3], start=[1, -1]),
    }
)
SPACES = {
    "mixed": (MIXED, spaces.MultiDiscrete([[2, 3]], start=[[0, 5]]), {"frame_skip": 3, "rescale": True}),
    "no memory": (spaces.Discrete(5, start=2), spaces.MultiBinary(3), {"model": "dense"}),
    "only held": (PICTURE, spaces.Box(-2, 1, (2, 1), np.float64), {"model": "dense", "frame_skip": 2}),
    "unbounded": (spaces.Box(-9, 9, ()), spaces.Box(-np.inf, np.inf, (2,), np.float16), {}),
}


def session_of(agent, folder):
    rc.export(agent, folder / "new folder" / "agent.onnx")
    return onnxruntime.InferenceSession(folder / "new folder" / "agent.onnx")


def named(batch, name="observation"):
    if not isinstance(batch, dict | tuple):
        return {name: batch}
    parts = batch.items() if isinstance(batch, dict) else enumerate(batch)
    return {key: leaf for at, part in parts for key, leaf in named(part, f"{name}.{at}").items()}


def assert_plays_as_act(agent, space, folder):
    """On a batch in which one episode begins again, so that they no longer act on the same frames."""
    session, batches = session_of(agent, folder), batch_space(space, 3)
    batches.seed(0)
    state, zeros = agent.initial_state(3), np.zeros((3, session.get_inputs()[-1].shape[1]), np.float32)
    seen = []
    for frame in range(9):
        if frame == 4:
            state, zeros[1] = state.restarted([False, True, False]), 0
        expected, state = agent.act(observations := batches.sample(), state)
        actions, zeros = session.run(["action", "next_state"], named(observations) | {"state": zeros})
        assert actions.dtype == expected.dtype
        np.testing.assert_allclose(actions, expected, atol=1e-3, rtol=1e-3, strict=True)
        seen.append(actions)
    assert len(np.unique(seen)) > 1


def test_a_shipped_agent_drives_as_act_does(tmp_path):
    agent = rc.load_agent("carracing-evolve")
    observations, expected, _ = drive(agent, gym.make("CarRacing-v3", max_episode_steps=70), 0)
    session = session_of(agent, tmp_path)
    assert [(value.name, value.shape[0]) for value in session.get_inputs() + session.get_outputs()] == [
        (name, "batch") for name in ("observation", "state", "action", "next_state")
    ]
    state = np.zeros((1, session.get_inputs()[1].shape[1]), np.float32)
    for observation, action in zip(observations, expected, strict=True):
        actions, state = session.run(None, {"observation": observation[None], "state": state})
        np.testing.assert_allclose(actions[0], action, atol=1e-3)


@pytest.mark.parametrize("kind", SPACES)
def test_every_kind_of_space_exports(kind, tmp_path):
    observations, actions, changes = SPACES[kind]
    agent = random_agent(tiny(env=lambda: Toy(observations, actions), input_scale=1, **changes))
    assert_plays_as_act(agent, observations, tmp_path)


@every_model
def test_every_extractor_exports(model, tmp_path):
    agent, space = fitted_agent(model, tmp_path)
    assert_plays_as_act(agent, space, tmp_path)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(0, 255, (210, 160, 3), np.uint8),
        spaces.Box(0, 255, (9, 11), np.uint8),
        spaces.Box(0, 255, (2, 21, 17, 3), np.uint8),
        spaces.Box(-1, 1, (4, 16, 24)),
        spaces.Box(0, np.inf, (16, 16, 1)),
    ],
    ids=["large", "grey", "stack", "channels first", "depth"],
)
def test_pictures_are_prepared_to_the_same_bytes(space):
    space.seed(0)
    interface = Interface.of(Toy(space, spaces.Discrete(2)), tiny(observation_kind="picture"))
    raw = np.array([space.sample(), space.sample()])
    found = encoded(interface, {(): keras.ops.array(raw)}, 16)
    np.testing.assert_array_equal(found, interface.encode(raw, 16))


@pytest.mark.parametrize(
    ("size", "side", "stride", "pads", "is_rewritten"),
    [
        (32, 14, 2, "6, 6, 6, 6", True),
        (33, 18, 2, "8, 8, 9, 9", True),
        (20, 9, 1, "4, 4, 4, 4", True),
        (32, 14, 2, "0, 0, 0, 0", False),
        (32, 3, 1, "1, 1, 1, 1", False),
    ],
)
def test_large_kernels_are_rewritten_to_the_same_function(
    size, side, stride, pads, is_rewritten, monkeypatch
):
    monkeypatch.setattr(large_kernels, "MIN_COST", 0)
    model = parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
        graph (float[n, 3, {size}, {size}] x) => (float[n, 5, height, width] y) {{
            inner = Identity(x)
            y = Conv<strides = [{stride}, {stride}], pads = [{pads}]>(inner, kernel)
        }}""")
    random = np.random.default_rng(0)
    model.graph.initializer.append(numpy_helper.from_array(random.random((5, 3, side, side), "f4"), "kernel"))
    inputs = {"x": random.normal(size=(2, 3, size, size)).astype("f4")}
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    large_kernels.speed_up_convolutions(model)
    assert ("kernel" not in [each.name for each in model.graph.initializer]) == is_rewritten
    found = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_keras_own_export_writes_a_saved_model_and_litert(tmp_path):
    agent = random_agent(tiny(**CARTPOLE, frame_skip=2, input_scale=1))
    observations = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)
    expected, state = agent.act(observations, agent.initial_state(20))
    agent.export(tmp_path / "saved", verbose=False)
    agent.export(tmp_path / "pole.tflite", format="litert", verbose=False)
    saved = tf.saved_model.load(tmp_path / "saved")
    with pytest.warns(UserWarning, match="deprecated"):
        lite = tf.lite.Interpreter(str(tmp_path / "pole.tflite")).get_signature_runner()
    for run in saved.signatures["serving_default"], lite:
        outputs = run(observation=observations, state=np.zeros((20, 11), np.float32))
        np.testing.assert_array_equal(outputs["action"], expected)
        np.testing.assert_allclose(outputs["next_state"][:, :8], state.reservoir, atol=1e-5)


def test_spectral_layers_export_to_litert_and_onnx(tmp_path):
    config = tiny(model="visual", image_size=32, filters=(8, 8), kernels=(31, 15), strides=(2, 2))
    model, pictures = rc.build_visual_model(config), np.random.default_rng(0).random((3, 32, 32, 3), "f4")
    assert [type(layer) for layer in model.layers[1:3]] == [rc.SpectralConv2D] * 2
    expected = rc.build_visual_model(config, fast=False)(pictures)
    model(pictures)
    model.export(tmp_path / "cnn.tflite", format="litert", verbose=False)
    model.export(tmp_path / "cnn.onnx", format="onnx", verbose=False)
    with pytest.warns(UserWarning, match="deprecated"):
        lite = tf.lite.Interpreter(str(tmp_path / "cnn.tflite")).get_signature_runner()
    session = onnxruntime.InferenceSession(tmp_path / "cnn.onnx")
    for found in *lite(pictures=pictures).values(), *session.run(None, {"pictures": pictures}):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_command_exports_and_a_wrong_name_is_refused(tmp_path):
    random_agent(tiny(**CARTPOLE)).save(saved := tmp_path / "pole.keras")
    CliRunner().invoke(cli.app, ["export", str(saved), str(tmp_path / "pole.onnx")])
    assert onnxruntime.InferenceSession(tmp_path / "pole.onnx").get_inputs()[0].shape == ["batch", 4]
    with pytest.raises(rc.InputError, match=r"ends in \.onnx"):
        rc.export(saved, saved)


def test_outlines_are_exported(tmp_path):
    assert_plays_as_act(
        rc.load_agent("carracing-any-colours"), spaces.Box(0, 255, (96, 96, 3), np.uint8), tmp_path
    )


def test_products_with_choices_are_exported(tmp_path):
    small = {"image_size": 16, "retina_readings": 6, "max_steps": 9, "generation_frames": 1, "generations": 1}
    config = rc.Config.from_yaml(
        "evolve", env=lambda: Toy(PICTURE, spaces.Discrete(3)), retina_products=True, **small
    )
    assert_plays_as_act(trained(config, tmp_path / "run").agent, PICTURE, tmp_path)
