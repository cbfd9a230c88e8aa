"""The natural policy gradient. For a linear readout, each update is one ridge regression."""

import numpy as np
from scipy.signal import lfilter

from rcrc_keras.agents.rollout import Episodes, Player
from rcrc_keras.errors import InputError
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.training.curriculum import Curriculum
from rcrc_keras.training.gradient.experience import Experience, gather_experience
from rcrc_keras.training.gradient.settings import GradientSettings
from rcrc_keras.training.learner import Learner, Row, State
from rcrc_keras.workers import Workers

MAX_KEPT_FEATURES = 500_000_000  # numbers in one generation's episodes
MEMORY = 0.8  # the share of earlier generations' statistics that is kept
CRITIC_DAMPING = 0.03
LARGEST_ADVANTAGE = 5  # standard deviations; one crash must not decide an update
DROUGHT_SCALES = np.array([2, 5, 10, 40], np.float32)  # frames; the critic sees a drought on each
JUMP_STRIDE = 3  # every third step is sample enough


class PolicyGradient(Learner[GradientSettings]):
    """Noisy copies of one agent play, and the readout moves toward the noise that beat expectations."""

    def __init__(self, settings: GradientSettings, player: Player, batch_size: int) -> None:
        super().__init__(settings, player, batch_size)
        _check_fits(settings, player)
        start = np.zeros(player.readout_shape)
        start[-1] = settings.initial_logits or 0
        self.start_from(start)
        self.curriculum, self._updates = Curriculum(settings), 0
        self._scales = DROUGHT_SCALES[: None if settings.watches_droughts else 0]
        self._critic = np.zeros(len(self._scales) + len(start))
        self._gram = np.zeros((len(self._critic),) * 2)

    def start_from(self, readout: np.ndarray) -> None:
        self._readout = self._average = readout.astype(float)

    def advance(self, number: int, workers: Workers) -> Row:
        settings, seeds = self.settings, self.curriculum.seeds(number)
        cooling = 0.5 ** (self._updates / settings.half_life) if settings.half_life else 1
        sigma = settings.sigma * np.sqrt(cooling)
        sigmas = sigma * np.array(settings.noise_shape or [1.0] * self._readout.shape[1])
        shared = (settings, self.player, self._readout, sigmas.astype(np.float32))
        jobs = [(*shared, seeds[b], [f"{number}/{i}" for i in b]) for b in self.batches(len(seeds), workers)]
        batches, experiences = zip(*workers.results(gather_experience, jobs), strict=True)
        played = Episodes.join(batches)
        direction = self._direction(played, Experience.join(experiences))
        self._readout = self._readout + settings.step_size * cooling * sigmas * direction
        self._average = settings.averaging * self._average + (1 - settings.averaging) * self._readout
        self._updates += 1
        return self.curriculum.note(seeds, played) | {"sigma": sigma}

    def _direction(self, played: Episodes, seen: Experience) -> np.ndarray:
        settings, skip = self.settings, self.player.environment.settings.frame_skip
        inputs = np.hstack(
            [np.minimum(seen.droughts[:, None] / self._scales, 1), seen.features], dtype=np.float32
        )
        inputs[np.flatnonzero(seen.is_final)[played.terminal]] = 0
        discount, trace, steps = settings.discount**skip, settings.trace_decay**skip, ~seen.is_final

        def advantages_of(critic: np.ndarray, rewards: np.ndarray, trace: float) -> np.ndarray:
            return advantages(rewards, inputs @ critic, seen.is_final, discount, trace)

        # A constant in the rewards must go into the critic's own at once, or it would drown the rest.
        constant = np.eye(1, len(self._critic), len(self._critic) - 1)[0]
        shift = (
            advantages_of(self._critic, seen.rewards, 1).sum()
            / advantages_of(constant, 0 * seen.rewards, 1).sum()
        )
        critic = self._critic - shift * constant
        ahead = advantages_of(critic, seen.rewards, trace)[steps]
        limit = LARGEST_ADVANTAGE * ahead.std()
        ahead = (ahead - ahead.mean()).clip(-limit, limit)
        targets = np.column_stack(
            [seen.noise[steps] * ahead[:, None], advantages_of(critic, seen.rewards, 1)[steps]]
        )
        new = NormalEquations.gather([(inputs[steps], targets)])
        # Old episodes still inform the critic and the features' scales, but their advantages are out of date.
        self._gram = gram = MEMORY * self._gram + new.gram
        count, own = gram[-1, -1], slice(len(self._scales), None)
        self._critic = critic + damped(NormalEquations(gram, new.cross[:, -1:], count), CRITIC_DAMPING)[:, 0]
        roughness = settings.smoothing * count / new.count * jumps(seen) if settings.smoothing else 0
        return unit_step(
            NormalEquations(gram[own, own], new.cross[own, :-1], count), settings.damping, roughness
        )

    def readout(self) -> np.ndarray:
        return self._average.astype(np.float32)

    def state(self) -> State:
        arrays = {
            "readout": self._readout,
            "average": self._average,
            "critic": self._critic,
            "gram": self._gram,
        }
        return arrays | {"updates": np.array(self._updates), "hardest": self.curriculum.hardest}

    def restore(self, state: State) -> None:
        self._readout, self._average, self._critic = state["readout"], state["average"], state["critic"]
        self._updates, self._gram = int(state["updates"]), state["gram"]
        self.curriculum.restore(state["hardest"])


def advantages(
    rewards: np.ndarray, values: np.ndarray, is_final: np.ndarray, discount: float, trace: float
) -> np.ndarray:
    """The generalised advantage of each step, and 0 for each final observation."""
    errors = np.where(is_final, 0, rewards + discount * np.roll(values, -1) - values)
    episodes = np.split(errors, np.flatnonzero(is_final)[:-1] + 1)
    return np.concatenate([lfilter([1], [1, -discount * trace], each[::-1])[::-1] for each in episodes])


def jumps(seen: Experience) -> np.ndarray:
    """ΔᵀΔ over the features' changes Δ from step to step."""
    rows = np.flatnonzero(~(seen.is_final[:-1] | seen.is_final[1:]))[::JUMP_STRIDE]
    changes = seen.features[rows + 1] - seen.features[rows]
    return JUMP_STRIDE * (changes.T @ changes)


def damped(statistics: NormalEquations, damping: float, roughness: np.ndarray | float = 0) -> np.ndarray:
    """Ridge with each input's penalty in proportion to its variance, so that units do not matter."""
    squares, means = statistics.gram.diagonal(), statistics.gram[-1] / statistics.count
    spreads = np.maximum(squares - statistics.count * means**2, 0)
    statistics = NormalEquations(statistics.gram + roughness, statistics.cross, statistics.count)
    return statistics.solve(damping * spreads + 1e-5 * squares + 1e-12)  # the floor covers float32 rounding


def unit_step(statistics: NormalEquations, damping: float, roughness: np.ndarray | float) -> np.ndarray:
    """The regression's weights, scaled so that they change the logits by 1 in root mean square."""
    direction = damped(statistics, damping, roughness)
    size = np.sqrt(np.sum(direction * (statistics.gram @ direction)) / statistics.count / direction.shape[1])
    return direction / size if size > 0 else direction


def _check_fits(settings: GradientSettings, player: Player) -> None:
    (features, logits), env = player.readout_shape, player.environment.settings
    for name in ("initial_logits", "noise_shape"):
        if (values := getattr(settings, name)) and len(values) != logits:
            raise InputError(f"{name} needs {logits} numbers for {env.env}, got {len(values)}.")
    if (
        settings.population * settings.episodes * features * env.max_steps / env.frame_skip
        > MAX_KEPT_FEATURES
    ):
        raise InputError(
            f"A generation's episodes would hold over {MAX_KEPT_FEATURES:,} features. "
            "Lower episodes or max_steps, or raise frame_skip."
        )
