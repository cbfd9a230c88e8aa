import json

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from rcrc_kit import Toy, assert_same_run, interface_of, random_agent, scores_of, trained
from typer.testing import CliRunner

import rcrc_keras as rc
from rcrc_keras import cli
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.models.extractors.supplied.snapshot import Snapshot
from rcrc_keras.models.keras_archive import KerasArchive

layers = keras.layers
CAMERA = spaces.Dict({"eye": spaces.Box(0, 255, (12, 12, 3), np.uint8), "speed": spaces.Box(0, 9, (2,))})
SHORT = {"generations": 2, "validation_episodes": 2, "max_steps": 20}


def camera():
    return Toy(CAMERA, spaces.Box(-np.inf, np.inf, (2,)))


def perceptron(*more, inputs=4):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input((inputs,)), layers.Dense(32, "tanh"), *more])


def embedding():
    """With weights that training would have set, and a layer that must be off in play."""
    random, pictures = np.random.default_rng(0), keras.Input((12, 12, 3))
    (normalise := layers.Normalization()).adapt(random.random((9, 12, 12, 3)))
    x = layers.BatchNormalization()(layers.Conv2D(4, 3, activation="relu")(normalise(pictures)))
    x = layers.Dropout(0.5)(layers.GlobalAveragePooling2D()(x))
    model = keras.Model(pictures, keras.ops.sin(2 * x[:, 1:]))
    model.layers[3].set_weights(random.random((4, 4)))
    model.compile("adam", "mse")
    return model


def pole(extractor, **changes):
    return rc.Config.from_yaml("evolve", extractor=extractor, **{"env": "CartPole-v1"} | changes)


def test_it_learns_and_leaves_the_model_alone(tmp_path):
    weights = (model := perceptron(inputs=6)).get_weights()
    run = trained(
        pole(model, env="Acrobot-v1", target_score=-100, max_frames=40_000, validation_episodes=4), tmp_path
    )
    assert np.mean(scores_of(run.folder, 5)) > -150  # a random policy scores about -500
    np.testing.assert_equal(model.get_weights(), weights)


def test_a_saved_and_an_exported_agent_compute_what_keras_does(tmp_path):
    model, cell = embedding(), rc.ESNCell(5, recurrent_initializer=np.eye(5)[::-1], spectral_radius=0.7)
    agent = random_agent(rc.Config(env=camera, extractor=[model, cell]))
    CAMERA.seed(0)
    seen = [CAMERA.sample() for _ in range(4)]
    drive = np.hstack(
        [model(np.array([each["eye"] for each in seen]) / 255), [each["speed"] for each in seen]]
    )
    echoes = layers.RNN(cell, return_sequences=True)(drive[None])[0]
    expected = np.hstack([drive, echoes, np.ones((4, 1))]) @ agent.readout

    model.set_weights([0 * weight for weight in model.get_weights()])  # the settings hold a copy
    agent.save(tmp_path / "ours.keras")
    keras.saving.save_model(agent, tmp_path / "theirs.keras")
    loaders = (rc.load_agent, keras.saving.load_model)
    for loaded in (load(tmp_path / name) for load in loaders for name in ("ours.keras", "theirs.keras")):
        assert loaded.settings == agent.settings
        state = loaded.initial_state()
        for observation, wanted in zip(seen, expected, strict=True):
            action, state = loaded.act(observation, state)
            np.testing.assert_allclose(action, wanted, atol=1e-4)
    rc.export(tmp_path / "ours.keras", tmp_path / "agent.onnx")
    feed = {f"observation.{key}": value[None] for key, value in seen[0].items()}
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    np.testing.assert_allclose(
        session.run(None, feed | {"state": np.zeros((1, 5), "f4")})[0][0], expected[0], atol=1e-4
    )
    agent.summary(print_fn=(texts := []).append)
    assert f"Non-trainable params: {model.count_params() + cell.count_params()}" in texts[0]


@pytest.mark.parametrize(
    ("make", "features", "state"),
    [
        (lambda: rc.ESNCell(7), 4 + 7, 7),
        (lambda: layers.LSTM(3), 4 + 3, 6),
        (lambda: keras.Sequential([layers.Dense(6)]), 6, 0),
        (lambda: [layers.Dense(6), layers.GRUCell(2)], 6 + 2, 2),
        (lambda: keras.Sequential([keras.Input((2, 2)), layers.Dense(5)]), 10, 0),
    ],
)
def test_layers_that_are_new_or_recurrent(make, features, state):
    agent = random_agent(pole(make()))
    _, after = agent.act(np.ones((3, 4)), agent.initial_state(3))
    assert (agent.readout.shape, after.reservoir.shape) == ((features + 1, 2), (3, state))


def test_workers_run_a_users_own_layer_and_others_must_register_it(pool, tmp_path):
    @keras.saving.register_keras_serializable("thesis")
    class Wave(keras.Layer):
        def call(self, x):
            return keras.ops.sin(3 * x)

    config = pole(perceptron(Wave()), **SHORT)
    assert_same_run(trained(config, tmp_path / "here"), trained(config, tmp_path / "there", pool))
    del keras.saving.get_custom_objects()["thesis>Wave"]
    for name in ("first", "second"):  # which push it out of this process's memory
        random_agent(pole(layers.Dense(2, name=name)))
    with pytest.raises(rc.InputError, match=r"thesis>Wave.*register_keras_serializable"):
        rc.load_agent(tmp_path / "there")


def test_a_run_resumes_with_the_same_model_made_again_or_from_its_folder(tmp_path):
    whole = trained(pole(perceptron(), **SHORT | {"generations": 3}), tmp_path / "whole")
    perceptron().save(file := tmp_path / "mine.keras")
    options = [f"--set={key}={value}" for key, value in SHORT.items() if key != "generations"]
    options += ["--set=env=CartPole-v1", f"--set=extractor={file}", "--set=generations=1"]
    out = ["--out", str(part := tmp_path / "part"), "--workers=1"]
    assert CliRunner().invoke(cli.app, ["train", "evolve", *options, *out]).exit_code == 0
    file.unlink()
    assert CliRunner().invoke(cli.app, ["train", str(part), "--set=generations=2", *out]).exit_code == 0
    assert_same_run(whole, trained(pole(perceptron(), **SHORT | {"generations": 3}), part))
    with pytest.raises(rc.InputError, match="extractor was keras@"):
        trained(pole(perceptron(layers.ReLU()), **SHORT), part)
    tuned = rc.train(rc.Config(env="CartPole-v1", **SHORT), tmp_path / "tuned", 1, start_from=part)
    assert tuned.config.extractor == whole.config.extractor


class Unregistered(keras.Layer):
    def call(self, x):
        return x


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pole(perceptron(layers.Lambda(lambda x: x))), "Lambda"),
        (lambda: pole(perceptron(Unregistered())), "'Unregistered'.*register_keras_serializable"),
        (lambda: pole(embedding()), r"cannot read a vector of 4 numbers.*\(None, 4\).*12, 12, 3"),
        (lambda: pole(np.tanh), "must be a Keras model.*got ufunc"),
        (lambda: pole("absent.keras"), "Cannot open the extractor 'absent.keras'"),
        (lambda: pole(layers.Dense(9000)), "9,000 features"),
        (lambda: pole(perceptron(), model="dense"), "only one of them"),
        (lambda: pole(perceptron(), features=5), "features"),
        (lambda: pole(None, model="supplied"), "needs your Keras model"),
        (lambda: rc.Config(env=camera, extractor=rc.ESNCell(4)), "only numbers can go around"),
        (lambda: rc.Config.from_stored({"extractor": "model.keras"}), "not the name of a model"),
    ],
)
@pytest.mark.filterwarnings("ignore:The object being serialized")
def test_what_cannot_work_is_refused_at_once(make, message):
    with pytest.raises(rc.InputError, match=message):
        make()


def spec(module, name, **config):
    return {"module": module, "class_name": name, "registered_name": None, "config": config}


@pytest.mark.parametrize(
    "layer",
    [
        spec("keras.layers", "Lambda", function="abs"),
        spec("keras.layers", "TFSMLayer", filepath="folder"),
        spec("keras.layers", "StringLookup", vocabulary="notes.txt"),
        spec("keras.layers", "TorchModuleWrapper"),
        spec("this", "Dense", units=2),
        spec(None, "Dense", units=2),
        spec("keras_cv", "__tuple__"),
        spec(
            "keras.layers",
            "Activation",
            activation={"module": "this", "class_name": "function", "config": "s"},
        ),
        spec("keras.layers", "Activation", activation={"class_name": "__lambda__", "config": {"value": ""}}),
    ],
)
def test_a_file_whose_extractor_names_code_or_a_file_is_refused_unbuilt(layer, tmp_path, monkeypatch):
    random_agent(pole(layers.ReLU())).save(path := tmp_path / "sent.keras")
    archive = KerasArchive.read(path, 10**6)
    model, architecture = archive.config(), json.dumps([layer, None])
    model["config"]["extractor"]["architecture"] = architecture
    settings = json.loads(model["config"]["settings"]) | {"extractor": Snapshot.of(architecture, []).name}
    model["config"]["settings"] = json.dumps(settings)
    KerasArchive.of(model, archive.weights(), keras.__version__).write(path)
    monkeypatch.setattr(keras.saving, "deserialize_keras_object", lambda *_, **__: pytest.fail("built"))
    with pytest.raises(rc.InputError, match=r"which is code|neither plain Keras arithmetic"):
        rc.load_agent(path)


def test_altered_weights_are_noticed(tmp_path):
    random_agent(pole(perceptron())).save(path := tmp_path / "sent.keras")
    archive = KerasArchive.read(path, 10**6)
    KerasArchive.of(archive.config(), {k: 2 * w for k, w in archive.weights().items()}, "3").write(path)
    with pytest.raises(rc.InputError, match="not the one that the readout was trained with"):
        rc.load_agent(path)


def test_numbers_are_rescaled_only_if_the_user_says_so():
    model = perceptron()
    plain, scaled = (
        rc.Config.from_yaml("evolve", env="CartPole-v1", **own) for own in ({}, {"rescale": True})
    )
    assert not plain.replace(extractor=model).rescale
    config = scaled.replace(extractor=model)
    assert config.rescale
    assert config.settled().replace(extractor=config.extractor).rescale


@pytest.mark.parametrize(("function", "has_onnx_form"), [(keras.ops.tanh, True), (keras.ops.erfinv, False)])
def test_numbers_run_on_onnxruntime_where_the_layers_allow(function, has_onnx_form, capfd):
    numbers = keras.Input((4,))
    model = keras.Model(numbers, function(keras.layers.Dense(3, "sigmoid")(numbers)))
    config = rc.Config(env="CartPole-v1", extractor=model)
    extractor, x = extractor_for(config, interface_of(config)), np.float32([[1, -1, 0.5, 0]])
    features, _ = extractor([x], extractor.initial_states(1))
    np.testing.assert_allclose(features[:, :-1], model(x), atol=1e-5)
    assert extractor._built.step.__module__.endswith("onnx_graphs") == has_onnx_form
    assert capfd.readouterr().err == ""
