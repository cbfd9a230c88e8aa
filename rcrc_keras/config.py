"""All groups of settings under flat keys, checked and frozen. The defaults are the RCRC paper's."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_origin

import numpy as np
from pydantic import BaseModel, ValidationError

from rcrc_keras.envs.environment import Environment, tuning_for
from rcrc_keras.envs.factories import pinned_name
from rcrc_keras.errors import InputError, unknown_name
from rcrc_keras.models.extractors.random_network.settings import OF_CONVOLUTIONS
from rcrc_keras.models.extractors.supplied.snapshot import NAME, Snapshot
from rcrc_keras.settings.groups import MAX_GENERATIONS, EnvSettings, RunSettings
from rcrc_keras.settings.parts import EXTRACTORS, LEARNERS, RECIPES, Part
from rcrc_keras.settings.presets import depends_on_task, read_for_task, read_preset, read_source

# Later ones first, since a group may extend an earlier one.
_GROUPS = list(dict.fromkeys(part.settings_class() for part in [*EXTRACTORS.values(), *LEARNERS.values()]))[
    ::-1
]
LEARNER_KEYS = {key for part in LEARNERS.values() for key in part.settings_class().model_fields}
_CHOOSING_A_PRESET = {"recipe", "model", "env", "env_kwargs", "observation", "observation_kind"}
_SHAPING_INPUTS = {"recipe", "image_size", *EnvSettings.model_fields}
_SPENT = ("generations", "max_frames", "max_minutes")
_UNBOUNDED = {"generations": MAX_GENERATIONS, "plateau": None}
_FOR_FIT_READOUT = {"ridge"}


class Preset(NamedTuple):
    values: dict[str, Any]
    is_guessed: bool = False  # its environment could not be made yet


class Config(*_GROUPS, EnvSettings, RunSettings):  # type: ignore[misc]
    """The settings of one run, checked and frozen. Each is an attribute.

    Args:
        **settings: Any keys of docs/settings.md. Those left out come from the preset that `recipe` names.

    Example:
        >>> config = rc.Config.from_yaml("evolve", env="CartPole-v1", max_minutes=1)
        >>> config.replace(seed=3).seed
        3
    """

    _given: dict[str, Any]  # what the user wrote, which always wins
    _preset: Preset
    _stored_keys: frozenset[str]
    _idle: set[str]  # set by the user, and ignored by the learner

    def __init__(self, /, **settings: Any) -> None:
        given = _tidied(settings)
        self._settle(given, _preset_for(given))
        self._note_idle(given, self._of({}, self._preset))

    def __eq__(self, other: object) -> bool:
        """Where the settings came from plays no part."""
        return isinstance(other, Config) and vars(self) == vars(other)

    @classmethod
    def from_yaml(cls, source: str | Path, /, **changes: Any) -> Self:
        """Settings from a file or a preset.

        Args:
            source: A YAML file, or a preset's name such as "evolve", "paper" or "imitate".
            **changes: Settings that go on top.
        """
        return cls(**_on_top(read_source(source), changes))

    @classmethod
    def sharing(cls, common: dict[str, Any], own: dict[str, Any]) -> Self:
        """One of several. Some `common` settings may be meant for another's learner."""
        given = _tidied(_merged(common, own))
        config = cls._of(given, _preset_for(given))
        config._note_idle(own, cls._of({}, config._preset))
        return config

    @classmethod
    def from_stored(cls, settings: dict[str, Any]) -> Self:
        """A setting that is newer than the stored ones takes its default, not what today's preset says."""
        config = cls._of(_tidied(settings, lambda **rest: cls.from_stored(rest), is_stored=True), Preset({}))
        config._stored_keys = frozenset(settings)
        return config.settled()

    def settled(self) -> Self:
        """A copy in which every value counts as the user's, so that no preset can change it any more."""
        config = self.model_copy()
        config._given = dict(self)
        return config

    def replace(self, **changes: Any) -> Self:
        """A changed copy. Another environment brings its own preset values, but yours stay.

        Args:
            **changes: Settings that go on top.
        """
        changes = _tidied(changes, self.replace)
        given = _on_top(self._given, changes)
        if any(map(changes.get, _SPENT)):  # a stored run's budgets give way as a preset's do
            given |= {key: _UNBOUNDED[key] for key in _UNBOUNDED.keys() & self._stored_keys - changes.keys()}
        is_moved = self._preset.is_guessed or changes.keys() & _CHOOSING_A_PRESET
        is_elsewhere = is_moved and len(given) < len(vars(self))
        config = self._of(given, _preset_for(given) if is_elsewhere else self._preset)
        config._stored_keys = self._stored_keys.difference(changes)
        config._note_idle(changes, self)
        return config

    def is_given(self, key: str) -> bool:
        return key in self._given

    def with_known_preset(self) -> Self:
        """Its environment may have been registered only after these settings were made."""
        return self.replace() if self._preset.is_guessed else self

    @property
    def stored_keys(self) -> frozenset[str]:
        """The settings whose values come from an agent's file or a run folder, which anyone may have made."""
        return self._stored_keys

    @property
    def learner(self) -> Part:
        return LEARNERS.get(self.recipe) or LEARNERS[self.search]

    def used(self) -> set[str]:
        parts = (self.learner, EXTRACTORS[self.model])
        general = {*EnvSettings.model_fields, *RunSettings.model_fields}
        general -= {"search"} if self.recipe in LEARNERS else set()
        return general.union(*(self.group(part.settings_class()).used() for part in parts))

    def refuse_idle(self, spared: Collection[str] = ()) -> None:
        if idle := sorted(self._idle.difference(spared)):
            owner = f"recipe {self.recipe!r}" if self.recipe in LEARNERS else f"search {self.search!r}"
            remedy = "Leave it out."
            if not LEARNER_KEYS.union({"search"}).intersection(idle):
                owner, other = f"model {self.model!r}", "retina" if "retina_sees" in idle else "rcrc"
                remedy = f"Leave it out, or name another model, such as {other!r}."
            raise InputError(f"With these settings, {owner} ignores {' and '.join(idle)}. {remedy}")

    @classmethod
    def _of(cls, given: dict[str, Any], preset: Preset) -> Self:
        config = cls.__new__(cls)
        config._settle(given, preset)
        return config

    def _settle(self, given: dict[str, Any], preset: Preset) -> None:
        # A budget that the user sets is there to be spent, so it takes the place of the preset's.
        unbounded = _UNBOUNDED if any(map(given.get, _SPENT)) else {}
        with _in_words():
            BaseModel.__init__(self, **preset.values | unbounded | given)
            self.used()  # which holds shared keys to the limits of the groups that are in use
        self._given, self._preset, self._stored_keys, self._idle = given, preset, frozenset(), set()

    def _note_idle(self, keys: Collection[str], before: Config) -> None:
        refused = LEARNER_KEYS | {"search", *EXTRACTORS[self.model].settings_class().refused}
        if not self.is_given("model"):  # they may have expected another
            refused |= {*OF_CONVOLUTIONS, "retina_sees"}
            refused |= set() if self.is_given("reservoir") else {"input_scale", "spectral_radius"}
        idle = refused.intersection(keys) - self.used()
        self._idle = {key for key in idle if getattr(self, key) != getattr(before, key)}
        self.refuse_idle(_FOR_FIT_READOUT)


def _preset_for(given: dict[str, Any]) -> Preset:
    if (recipe := given.get("recipe")) not in RECIPES:
        return Preset({})
    if not depends_on_task(recipe):
        return Preset(read_preset(recipe))
    with _in_words():
        settings = EnvSettings(**{key: given[key] for key in given.keys() & EnvSettings.model_fields.keys()})
    names, values = tuning_for(settings)
    return Preset(read_for_task(recipe, names, values or {}, given.get("model")), values is None)


def _on_top(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    old, new = (str((base | part).get("recipe")).lower() for part in ({}, changes))
    if "recipe" in base and old != new:
        raise InputError(
            f"recipe {new!r} cannot go on top of the settings of {old!r}. Start from its preset."
        )
    return _merged(base, changes)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A later `extractor` takes the place of an earlier `model`, and the other way round."""
    if changes.get("extractor") is not None:
        return base | {"model": "supplied"} | changes
    return (
        base
        | (
            {"extractor": None}
            if "extractor" in base and changes.get("model", "supplied") != "supplied"
            else {}
        )
        | changes
    )


def _tidied(
    settings: dict[str, Any], make: Callable[..., Config] = Config, is_stored: bool = False
) -> dict[str, Any]:
    """`make` turns such settings into a `Config`."""
    tidy = {key: _tidy(key, value) for key, value in settings.items()}
    if "env" in tidy and (callable(tidy["env"]) or not is_stored):
        tidy["env"] = pinned_name(tidy["env"])
    return tidy if tidy.get("extractor") is None else _with_snapshot(tidy, make, is_stored)


def _with_snapshot(settings: dict[str, Any], make: Callable[..., Config], is_stored: bool) -> dict[str, Any]:
    """A user's model is copied as it is now."""
    given, settings = settings["extractor"], {"model": "supplied"} | settings
    if isinstance(given, Snapshot):
        return settings
    if isinstance(given, str) and NAME.fullmatch(given):
        return settings | {"extractor": Snapshot(given)}
    if is_stored and isinstance(given, str | list | dict):  # a stored path must not be opened
        raise InputError("The stored setting extractor is not the name of a model.")
    from rcrc_keras.models.extractors.supplied.network import Network  # Keras is slow to import

    network = Network.of(given)
    settings = ({"image_size": network.image_size} if network.image_size else {}) | settings
    shaping = {key: value for key, value in settings.items() if key in _SHAPING_INPUTS}
    bare = make(model="rcrc", **shaping)  # for which no preset changes the picture's size
    return settings | {"extractor": network.snapshot(Environment.of(bare).interface, bare.image_size)}


def _tidy(key: str, value: Any) -> Any:
    if key not in Config.model_fields:
        raise unknown_name("setting", key, Config.model_fields)
    kind = Config.model_fields[key].annotation
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, bool) and kind is not bool:
        raise InputError(f"{key} is not a yes-or-no setting, got {value!r}.")
    if not isinstance(value, str):
        return value
    if get_origin(kind) is Literal:
        return value.lower()
    if kind in (int, int | None) and "e" in value.lower():  # papermill reads 1e3 as text
        try:
            return float(value)
        except ValueError:
            pass
    return None if value.lower() == "none" else value


@contextmanager
def _in_words() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(" ".join(map(_describe, error.errors()))) from None


def _describe(problem: Any) -> str:
    if not problem["loc"]:
        return f"Bad settings: {problem['ctx']['error']}."
    return f"Bad setting {problem['loc'][0]}: {problem['msg']}, got {str(problem['input'])[:80]!r}."
