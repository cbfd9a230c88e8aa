"""The list of tasks, extractors and learners. Each is one folder, and is imported only when it is needed."""

from pkgutil import resolve_name
from typing import Any, NamedTuple


class Part(NamedTuple):
    folder: str
    settings: str  # a class in the folder's settings.py
    main: str  # module:class

    def settings_class(self) -> Any:
        return resolve_name(f"rcrc_keras.{self.folder}.settings:{self.settings}")

    def load(self) -> Any:
        return resolve_name(f"rcrc_keras.{self.folder}.{self.main}")


RECIPES = ("paper", "evolve", "imitate")
# By the setting `search`. A recipe with a learner of its own name takes that one.
LEARNERS = {
    "cma": Part("training.cma", "CmaSettings", "learner:Evolution"),
    "gradient": Part("training.gradient", "GradientSettings", "learner:PolicyGradient"),
    "imitate": Part("training.imitation", "ImitationSettings", "learner:Imitation"),
}
# By the setting `model`.
EXTRACTORS = dict.fromkeys(
    ("rcrc", "visual", "dense", "dense_esn"),
    Part("models.extractors.random_network", "NetworkSettings", "extractor:RandomNetwork"),
) | {
    "sine": Part("models.extractors.sine", "SineSettings", "extractor:SineFeatures"),
    "retina": Part("models.extractors.retina", "RetinaSettings", "extractor:Retina"),
    "supplied": Part("models.extractors.supplied", "SuppliedSettings", "extractor:Supplied"),
}
EXTRACTORS |= dict.fromkeys(
    ("vae", "world"), Part("models.extractors.world", "WorldSettings", "extractor:WorldModel")
)
TASKS = (
    "rcrc_keras.envs.car_racing.task:CarRacing",
    "rcrc_keras.envs.doom.task:Doom",
    "rcrc_keras.envs.atari.task:Atari",
    "rcrc_keras.envs.mujoco.task:Mujoco",
)
