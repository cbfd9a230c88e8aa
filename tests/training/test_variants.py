import pytest
from rcrc_kit import CARTPOLE, contents, tiny

import rcrc_keras as rc
from rcrc_keras.training.variants import train_variants
from rcrc_keras.workers import Workers

CONFIG = tiny(**CARTPOLE, generations=2)


@pytest.mark.parametrize("change", [{"sigma": 0.5}, {"seed": 1}, {"generations": 1}, {"env": "Acrobot-v1"}])
def test_changed_settings_train_beside_the_first_run_and_both_are_found_again(change, tmp_path):
    def train(config):
        return train_variants({"My run": config}, tmp_path, Workers())["My run"]

    configs = [CONFIG, CONFIG.replace(**change)]
    first = contents(train(CONFIG).folder)
    second = contents(train(configs[1]).folder)
    assert [contents(train(config).folder) for config in configs] == [first, second]
    assert [train(config).config for config in configs] == configs


@pytest.mark.parametrize("others", [[], [CONFIG.replace(sigma=0.5)]], ids=["first", "beside another"])
def test_more_generations_continue_the_run(others, tmp_path):
    *_, short, longer = (
        train_variants({"run": config}, tmp_path, Workers())["run"]
        for config in (*others, CONFIG, CONFIG.replace(generations=3))
    )
    assert (longer.folder, len(longer.history)) == (short.folder, 3)


def test_names_that_look_alike_get_a_folder_each(tmp_path):
    configs = {name: CONFIG.replace(seed=seed) for seed, name in enumerate(["a b", "A-B", "a/b"])}
    runs = train_variants(configs, tmp_path, Workers())
    assert {name: run.config for name, run in runs.items()} == configs


def test_a_slip_in_the_last_is_named_before_the_first_trains(tmp_path):
    with pytest.raises(rc.InputError, match=r"In 'last'.*components"):
        train_variants({"first": CONFIG, "last": CONFIG.replace(components=99)}, tmp_path, Workers())
    assert not any(tmp_path.iterdir())
