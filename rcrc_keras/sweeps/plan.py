"""From a sweep's file to the settings of each of its runs."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from rcrc_keras.config import LEARNER_KEYS, Config
from rcrc_keras.envs.factories import undigested
from rcrc_keras.errors import InputError, blaming, unknown_name
from rcrc_keras.settings.groups import BUDGETS
from rcrc_keras.settings.groups import MAX_GENERATIONS as OPEN_ENDED
from rcrc_keras.settings.reading import read_settings
from rcrc_keras.training.variants import digest

MAX_RUNS = 1000
MAX_GENERATIONS = 200_000  # of all runs together: the rows of the table
_SECTIONS = ("seeds", "grid", "variants")
_READABLE_LENGTH = 60
Settings = dict[str, Any]


@dataclass(frozen=True)
class Combination:
    """One variant at one point of the grid."""

    name: str
    columns: Settings  # the variant's name, and the value here of each setting that the sweep varies
    configs: list[Config]  # one for each seed
    left_out: set[str]  # of its digest

    def folders(self, out: Path) -> list[Path]:
        """A run folder for each seed. Only the digest counts, so a renamed combination finds its runs."""
        readable = re.sub(r"[^a-z0-9_.=]+", "-", self.name.lower())[:_READABLE_LENGTH].strip(".-")
        config = self.configs[0]
        # A factory's name had no digest of its own in format 1.
        earlier = config.model_copy(update={"env": undigested(config.env)})
        ends = [digest(config, self.left_out), digest(earlier, self.left_out)]
        found = [folder for end in ends for folder in sorted(out.glob(f"*-{end}"))]
        folder = found[0] if found else out / f"{readable or 'variant'}-{ends[0]}"
        return [folder / f"seed-{config.seed}" for config in self.configs]


def plan_sweep(source: str | Path | Mapping[str, Any], changes: Mapping[str, Any]) -> list[Combination]:
    """Every variant at every point of the grid, with valid settings for every seed."""
    if not isinstance(source, str | Path | Mapping):
        raise InputError(f"A sweep is a YAML file or a dict, got a {type(source).__name__}.")
    given = _lowered(source if isinstance(source, Mapping) else read_settings(source), "A sweep")
    common = given | _lowered(changes, "A sweep")
    seeds, grid, variants = (common.pop(section, None) for section in _SECTIONS)
    _check_names(common, _SECTIONS)
    seeds, grid, variants = _values(seeds, "seeds"), _read_grid(grid), _read_variants(variants)
    changed = [key for settings in variants.values() for key in settings]
    for key in grid:
        if key in common or key in changed:
            raise InputError(f"{key} is in the grid, so it cannot also be set outside it.")
    runs = len(seeds) * len(variants) * math.prod(map(len, grid.values()))
    if runs > MAX_RUNS:
        raise InputError(f"This sweep has {runs:,} runs, and the limit is {MAX_RUNS:,}.")

    varied, combinations = list(dict.fromkeys([*grid, *changed])), []
    for (variant, settings), *values in product(variants.items(), *grid.values()):
        point = dict(zip(grid, values, strict=True))
        with blaming(_name(variant, point)):
            first = Config.sharing(common, settings | point)
            configs = [first.replace(seed=seed) for seed in seeds]
        tidy = configs[0].model_dump(mode="json")
        name = _name(variant, {key: tidy[key] for key in grid})
        columns = ({"variant": variant} if variant else {}) | {key: _cell(tidy[key]) for key in varied}
        # A common budget stays out of the digest, so that raising it continues the runs.
        left_out = {"seed", *BUDGETS - (settings | point).keys()}
        combinations.append(Combination(name, columns, configs, left_out))
    used = set().union(*(combination.configs[0].used() for combination in combinations))
    if idle := sorted((grid.keys() | (common.keys() & LEARNER_KEYS)) - used):
        raise InputError(f"No run of this sweep would use {' or '.join(idle)}. Leave it out.")
    _check_whole(combinations)
    return combinations


def _read_grid(grid: Any) -> dict[str, list]:
    grid = _lowered(grid, "grid")
    _check_names(grid)
    return {key: _values(values, f"{key} in the grid") for key, values in grid.items()}


def _read_variants(variants: Any) -> dict[str, Settings]:
    """With none given, there is one with no name and no changes."""
    found = {}
    for name, settings in _mapping(variants, "variants").items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A variant's name must be text, got {name!r}. Put it in quotes.")
        with blaming(name):
            found[name] = _lowered(settings, "A variant")
            _check_names(found[name])
    return found or {"": {}}


def _mapping(value: Any, what: str) -> Mapping:
    if not isinstance(value, Mapping | None):
        raise InputError(f"{what} must hold lines of the form 'key: value', got {str(value)[:80]!r}.")
    return value or {}


def _lowered(value: Any, what: str) -> Settings:
    return {str(key).lower(): item for key, item in _mapping(value, what).items()}


def _values(values: Any, what: str) -> list:
    values = values.tolist() if hasattr(values, "tolist") else values  # such as np.logspace's
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise InputError(f"{what} must be a list in square brackets, and not empty; got {values!r:.80}.")
    if values[MAX_RUNS:]:
        raise InputError(f"{what} has over {MAX_RUNS:,} values, which is the limit on a sweep's runs.")
    return list(values)


def _check_names(settings: Settings, sections: Sequence[str] = ()) -> None:
    for key in settings:
        if key == "seed":
            raise InputError("A sweep takes its seeds from one list at the top, such as 'seeds: [0, 1, 2]'.")
        if key not in Config.model_fields:
            raise unknown_name("setting", key, [*Config.model_fields.keys() - {"seed"}, *sections])


def _check_whole(combinations: list[Combination]) -> None:
    seeds = [config.seed for config in combinations[0].configs]
    if len(set(seeds)) < len(seeds):
        raise InputError(f"seeds lists {max(seeds, key=seeds.count)} twice, which would count one run twice.")
    seen: dict[str, Combination] = {}
    for combination in combinations:
        if (first := seen.setdefault(digest(combination.configs[0]), combination)) is not combination:
            raise InputError(f"{first.name!r} and {combination.name!r} have the same settings. Keep one.")
    counts = [config.generations for combination in combinations for config in combination.configs]
    generations = sum(count for count in counts if count < OPEN_ENDED)  # other budgets end the rest
    if generations > MAX_GENERATIONS:
        raise InputError(
            f"This sweep has {generations:,} generations in all, and the limit is {MAX_GENERATIONS:,}."
        )


def _name(variant: str, point: Settings) -> str:
    parts = [variant, *(f"{key}={_cell(value)}" for key, value in point.items())]
    return ", ".join(filter(None, parts)) or "base"


def _cell(value: Any) -> Any:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else value
