import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rcrc_kit import quick, run_python

import rcrc_keras as rc
from rcrc_keras import seeds
from rcrc_keras.settings import presets
from rcrc_keras.settings.reading import read_assignments


def from_text(tmp_path, text, **changes):
    path = tmp_path / "settings.yaml"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return rc.Config.from_yaml(path, **changes)


@pytest.mark.parametrize("name", presets.PRESETS)
def test_presets_load_and_survive_json(name):
    config = rc.Config.from_yaml(name)
    assert name.replace("tuned-", "evolve-").startswith(config.recipe)
    assert rc.Config.model_validate_json(config.model_dump_json()) == config


def test_the_paper_preset_keeps_what_the_paper_states_and_its_plain_reading_is_the_defaults():
    assert rc.Config.from_yaml("paper-plain") == rc.Config()
    assert rc.Config.from_yaml("paper", env="CartPole-v1") == rc.Config(env="CartPole-v1")
    config = rc.Config.from_yaml("paper")
    assert (config.population, config.episodes, config.generations, config.frame_skip) == (16, 8, 400, 1)
    assert (config.model, config.kernels, config.covariance) == ("rcrc", (31, 14, 6), "full")
    assert (config.patience, config.components, config.replay) == (None, None, 0)
    assert config.whiten


def test_a_change_beats_the_file_which_beats_the_preset(tmp_path, monkeypatch):
    monkeypatch.setattr(presets, "PARAMS", tmp_path)
    (tmp_path / "evolve.yaml").write_text("recipe: evolve\nseed: 1\nsigma: 1\nepisodes: 1\npatience: 7")
    config = from_text(tmp_path, "recipe: evolve\nseed: 2\nsigma: 2", seed=3)
    assert (config.seed, config.sigma, config.episodes, config.patience) == (3, 2, 1, 7)
    (tmp_path / "evolve.other.yaml").write_text("patience: null")
    elsewhere = rc.Config.from_yaml("evolve", env="CartPole-v1")
    assert (elsewhere.episodes, elsewhere.patience) == (1, None)


@pytest.mark.parametrize(
    "text",
    [
        "sigma: 1e-3\nmodel: dense\ngenerations: 1e3",
        "sigma: 1.0e-3\nmodel: 'dense'\ngenerations: 1000.0\npatience: None",
        "\ufeffsigma: 0.001\r\nmodel: dense\r\ngenerations: 1000\r\n",
        "Sigma: 1E-3\nMODEL: Dense\nGenerations: 1_000",
        "sigma: 0.001\nmodel: dense\ngenerations: 1000".encode("utf-16"),
    ],
)
def test_spellings_give_the_same_settings(tmp_path, text):
    assert from_text(tmp_path, text) == rc.Config(sigma=0.001, model="dense", generations=1000)


def test_assignments_are_read_as_yaml():
    config = rc.Config(**read_assignments(["Sigma = 1e-3", "kernels=[4, 4, 4]", "env_kwargs={a: x=y}"]))
    assert (config.sigma, config.kernels, config.env_kwargs) == (0.001, (4, 4, 4), {"a": "x=y"})
    with pytest.raises(rc.InputError, match="Expected key=value"):
        read_assignments(["sigma"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("popluation: 4", "'popluation'. Did you mean 'population'"),
        ("sigma: 0", "sigma: .*greater than 0"),
        ("sigma: .nan", "sigma: "),
        ("sigma: 0,1", "sigma: .*'0,1'"),
        ("sigma:", "sigma: "),
        ("generations: 2.5", "generations: .*'2.5'"),
        ("generations: yes", "generations is not a yes-or-no"),
        ("generations: 1e400", "generations: "),
        ("model: resnet", "model: .*'dense'.*'resnet'"),
        ("recipe: [evolve]", "recipe: "),
        ("seed: -1", "seed: "),
        ("reservoir: 1000000000", "reservoir: .*less than"),
        ("kernels: [3, 3, 1000000]", "kernels: .*less than"),
        ("population: 4096\nepisodes: 1024", "population × episodes"),
        ("kernels: [3]", "one entry for each convolution"),
        ("padding: valid", "do not fit the picture"),
        ("step_size_rule: tpa\npopulation: 2", "at least 4"),
        ("seed: 1\nSeed: 2", r"set twice \(line 2\)"),
        ("seed: &a 1\nepisodes: *a", "aliases"),
        ("seed: [1", "not valid YAML"),
        ("seed: !!python/name:os.getcwd", "not valid YAML"),
        ("seed = 1", "key: value"),
        (b"\xff\x00\x81", "not valid YAML"),
        pytest.param("seed: " + "[" * 500, "not valid YAML", id="deep"),
        pytest.param("#" * 200_000, "too large", id="large"),
    ],
)
def test_a_bad_setting_names_its_cause(tmp_path, text, message):
    with pytest.raises(rc.InputError, match=message):
        from_text(tmp_path, text)


def test_a_missing_file_lists_the_presets():
    with pytest.raises(rc.InputError, match=r"evolv is neither .*evolve"):
        rc.Config.from_yaml("evolv")


ATOMS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)


@given(st.dictionaries(st.sampled_from(list(rc.Config.model_fields)), ATOMS | st.lists(ATOMS), max_size=2))
@quick
def test_any_settings_are_refused_in_words_or_survive_json(settings):
    try:
        config = rc.Config(**settings)
    except rc.InputError:
        return
    assert rc.Config.model_validate_json(config.model_dump_json()) == config


def test_help_and_a_settings_error_do_not_import_tensorflow(tmp_path):
    for arguments, status in [(["--help"], 0), (["train", "--out", tmp_path / "run", "--set", "sigm=1"], 1)]:
        result = run_python("-X", "importtime", "-m", "rcrc_keras", *arguments)
        imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
        assert result.returncode == status
        assert "rcrc_keras.cli" in imported
        assert not imported & {"tensorflow", "keras", "distributed", "numba"}
    assert result.stderr.endswith("Error: Unknown setting 'sigm'. Did you mean 'sigma'?\n")
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "run").exists()


def test_another_keras_backend_is_named():
    result = run_python(
        "-c", "import rcrc_keras as rc; rc.ESNCell", env=os.environ | {"KERAS_BACKEND": "torch"}
    )
    assert "InputError: KERAS_BACKEND is 'torch'" in result.stderr


@given(st.integers(0, 2**63 - 1), st.integers(-1000, 10**6))
@quick
def test_training_validation_and_test_seeds_are_disjoint(seed, generation):
    validation, last_test = seeds.validation_seeds(10_000), seeds.held_out_seeds(2**30 - 1, 1)
    training = seeds.training_seeds(seed, generation, 200)
    assert last_test.max() < validation.min() <= validation.max() < training.min()
    assert not np.intersect1d(training, seeds.training_seeds(seed, generation + 1, 200)).size


@pytest.mark.parametrize(("first", "count"), [(2**30 - 1, 2), (-1, 1), (0, 0)])
def test_test_seeds_cannot_leave_their_range(first, count):
    with pytest.raises(rc.InputError):
        seeds.held_out_seeds(first, count)


def test_a_change_of_environment_keeps_the_users_own_values(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("recipe: evolve\nmax_steps: 77\nframe_skip: 9\n")
    config = rc.Config.from_yaml(path, env="CartPole-v1")
    assert (config.max_steps, config.frame_skip, config.patience) == (77, 9, None)
    assert rc.Config.from_yaml(path).replace(env="CartPole-v1") == config


def test_each_environment_gets_its_own_tuning_by_any_route():
    names = ["CarRacing-v3", "CartPole-v1", "VizdoomBasic-v1"]
    car, pole, doom = configs = [rc.Config(recipe="evolve", env=name) for name in names]
    assert (car.keep_time_limit, pole.keep_time_limit, pole.observation) == (False, True, None)
    assert (doom.keep_time_limit, doom.observation) == (True, "screen")
    for name, config in zip(names, configs, strict=True):
        assert rc.Config.from_yaml("evolve", env=name) == config
        assert [other.replace(env=name) for other in configs] == [config] * 3


def test_an_empty_file_does_not_start_the_papers_run(tmp_path):
    (tmp_path / "empty.yaml").write_text("# nothing\n")
    with pytest.raises(rc.InputError, match="holds no settings"):
        rc.Config.from_yaml(tmp_path / "empty.yaml")


def test_one_recipes_settings_cannot_pass_for_anothers():
    with pytest.raises(rc.InputError, match="Start from its preset"):
        rc.Config.from_yaml("evolve", recipe="paper")
    with pytest.raises(rc.InputError, match="Start from its preset"):
        rc.Config(recipe="paper").replace(recipe="evolve")
    assert rc.Config(seed=1).replace(recipe="evolve") == rc.Config.from_yaml("evolve", seed=1)


def test_the_users_value_wins_even_where_it_equals_a_presets(tmp_path):
    car, pole = (rc.Config.from_yaml("evolve", env=env) for env in ("CarRacing-v3", "CartPole-v1"))
    differing = {key: value for key, value in car if value != getattr(pole, key)}
    mine = {key: differing[key] for key in differing.keys() & {"frame_skip", "generations", "discount"}}
    assert mine
    text = "recipe: evolve\n" + "".join(f"{key}: {value}\n" for key, value in mine.items())
    for config in (
        from_text(tmp_path, text, env="CartPole-v1"),
        from_text(tmp_path, text).replace(env="CartPole-v1"),
        car.replace(**mine).replace(seed=1).replace(env="CartPole-v1"),
    ):
        assert {key: getattr(config, key) for key in mine} == mine


@pytest.mark.parametrize(
    ("settings", "idle"),
    [
        ({}, {"step_size": 0.123}),
        ({}, {"teacher_generations": 7}),
        ({"recipe": "evolve"}, {"components": 7}),
        ({"recipe": "imitate"}, {"search": "cma"}),
        ({"recipe": "imitate"}, {"step_size": 0.123}),
    ],
)
def test_a_setting_that_the_learner_ignores_is_refused_unless_it_was_stored(settings, idle):
    ((key, value),) = idle.items()
    with pytest.raises(rc.InputError, match=f"ignores {key}"):
        rc.Config(**settings, **idle)
    with pytest.raises(rc.InputError, match=f"ignores {key}"):
        rc.Config(**settings).replace(**idle)
    stored = rc.Config.from_stored(rc.Config(**settings).model_dump(mode="json") | idle)
    assert getattr(stored.replace(generations=9), key) == value


def test_ridge_is_for_fit_readout_and_not_for_a_search(tmp_path):
    config = rc.Config(env="CartPole-v1", ridge=0.5)
    with pytest.raises(rc.InputError, match="ignores ridge"):
        rc.train(config, tmp_path)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("learning_rate", "step_size"),
        ("gamma", "discount"),
        ("sigam", "sigma"),
        ("epochs", None),
        ("beta", None),
    ],
)
def test_a_suggestion_is_right_or_absent(typed, meant):
    with pytest.raises(rc.InputError) as raised:
        rc.Config(**{typed: 1})
    assert str(raised.value) == f"Unknown setting {typed!r}." + (f" Did you mean {meant!r}?" if meant else "")
