"""The natural policy gradient. For a linear readout, each update is one ridge regression."""

import math
from dataclasses import replace

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Player
from rcrc_keras.envs.spaces.actions import ChoiceActions
from rcrc_keras.errors import InputError
from rcrc_keras.models.ridge import gram_of, solver
from rcrc_keras.training.curriculum import Curriculum
from rcrc_keras.training.gradient.critic import Batch, improved
from rcrc_keras.training.gradient.experience import Experience, gather_experience
from rcrc_keras.training.gradient.exploration import Gaussian, exploration_for
from rcrc_keras.training.gradient.settings import GradientSettings
from rcrc_keras.training.learner import Learner, Row, State
from rcrc_keras.workers import Workers

MAX_KEPT_FEATURES = 1_000_000_000  # numbers in one generation's episodes
MOST_EPISODES = 16  # times `episodes`
GROWTH, MOST_GROWTH = 0.005, 4  # `generation_frames` gains this share of all frames, up to this factor
FREE_REFITS = 16  # generations; a later refit must be needed, since it forgets what its batch lacks
DROUGHT_SCALES = np.array([2, 5, 10, 40], np.float32)  # frames; the critic sees a drought on each
JUMP_STRIDE = 3  # every third step is sample enough
NOISE_DECAY, LEAST_NOISE = (
    0.15,
    0.125,
)  # noise that learns also falls as generation^−0.15, to this share of sigma
FLOOR = 1e-4
CARRYING_DAMPING = 0.003
_STATE = ("readout", "average", "critic", "gram", "noise", "updates", "length", "frames", "is_lost")


class PolicyGradient(Learner[GradientSettings]):
    """Noisy copies of one agent play, and the readout moves toward the noise that beat expectations.

    The critic's inputs are the features, with further ones of its own before the constant.
    """

    def __init__(self, settings: GradientSettings, player: Player, batch_size: int) -> None:
        super().__init__(settings, player, batch_size)
        _check_fits(settings, player)
        features, logits = player.readout_shape
        start = np.zeros((features, logits))
        start[-1] = settings.initial_logits or 0
        if settings.stickiness and isinstance(player.environment.interface.actions, ChoiceActions):
            # Independent choices only shake on the spot, and never find what a steady move would earn.
            start[player.extractor.last_action] = settings.stickiness * settings.sigma * np.eye(logits)
        self.start_from(start)
        self.curriculum, self._exploration = (
            Curriculum(settings),
            exploration_for(player.environment.interface.actions),
        )
        self._critic = np.zeros(self._critic_inputs(np.ones((0, features), np.float32), np.ones(0)).shape[1])
        self._gram = np.zeros((len(self._critic), len(self._critic)))
        self._own = np.r_[: features - 1, len(self._critic) - 1]  # where the features are among those inputs
        self._noise = np.ones(logits)  # what has been learned, as a factor on sigma
        self._updates, self._frames, self._length, self._is_lost = 0, 0, math.inf, True

    def start_from(self, readout: np.ndarray) -> None:
        self._readout = self._average = readout.astype(float)
        self._free_refits = 0 if self.player.extractor.arrays else FREE_REFITS

    def advance(self, number: int, workers: Workers) -> Row:
        settings = self.settings
        first = settings.generation_frames or 0
        wanted = math.ceil(
            min(first + GROWTH * self._frames, MOST_GROWTH * first) / self._length / settings.population
        )
        seeds = self.curriculum.seeds(
            number, min(max(wanted, settings.episodes), MOST_EPISODES * settings.episodes)
        )
        cooling = 0.5 ** (self._updates / settings.half_life) if settings.half_life else 1
        sigma = settings.sigma * np.sqrt(cooling) * self._noise
        sigmas = (sigma * (settings.noise_shape or 1)).astype(np.float32)
        self._updates += 1
        keeps_numbers = self._may_refit or bool(self._is_lost and settings.curiosity)
        shared = (settings, self.player, self._readout, sigmas, keeps_numbers)
        jobs = [(*shared, seeds[b], [f"{number}/{i}" for i in b]) for b in self.batches(len(seeds), workers)]
        batches, experiences = zip(*workers.results(gather_experience, jobs), strict=True)
        played, seen = Episodes.join(batches), Experience.join(experiences)
        del experiences

        self._length = played.frames.mean()
        self._frames += int(played.frames.sum())
        size = settings.step_size * cooling / np.sqrt(1 + self._updates / (settings.step_decay or math.inf))
        self._update(played, seen, sigmas, size, workers.count)
        return self.curriculum.note(seeds, played) | {"sigma": sigma.mean()}

    @property
    def _may_refit(self) -> bool:
        """In generations 1, 2, 4, 8 and so on."""
        return bool(self.player.extractor.array_shapes) and self._updates.bit_count() == 1

    def _update(
        self, played: Episodes, seen: Experience, sigmas: np.ndarray, size: float, threads: int
    ) -> None:
        settings, steps, skip = self.settings, ~seen.is_final, self.player.environment.settings.frame_skip
        logits = seen.features @ self._readout.astype(np.float32) / sigmas
        scores = self._exploration.scores(logits, seen.logits / sigmas - logits)
        inputs = self._critic_inputs(seen.features, seen.droughts)
        if self._may_refit and (
            self._updates <= self._free_refits or not self.player.extractor.suits(seen.numbers)
        ):
            inputs = self._refit(seen, inputs)
        final_inputs = inputs[seen.is_final] * ~played.terminal[:, None]
        inputs[seen.is_final] = 0
        # Each generation counts alike, however many steps it has.
        count, past = steps.sum(), settings.memory * self._gram
        self._gram = past + gram_of(inputs, threads) / count
        caution = 1 + settings.early_damping / self._updates**2

        rewards = self._rewards(played, seen)
        if played.terminal.all() and not np.ptp(played.frames):
            # At a fixed length a constant means nothing, but a critic with no clock could not take it out.
            rewards = rewards - rewards[steps].mean()
        batch = Batch(inputs, final_inputs, rewards, seen.is_final, settings.discount**skip)
        gram = count * self._gram
        self._critic = improved(
            self._critic, batch, count * past, gram, self._penalties(gram, caution * settings.critic_damping)
        )
        advantages = batch.advantages(self._critic, settings.trace_decay**skip)
        advantages = (advantages - advantages[steps].mean()) / (advantages[steps].std() or 1) * steps
        advantages = advantages.clip(-settings.advantage_limit, settings.advantage_limit).astype(np.float32)[
            :, None
        ]

        gram = gram[np.ix_(self._own, self._own)]
        penalties = self._penalties(gram, caution * settings.damping)
        if settings.smoothing:
            gram += settings.smoothing * self._gram[-1, -1] * jumps(seen, threads)
        targets = np.hstack([scores * advantages, self._exploration.excess(logits, sigmas) * steps[:, None]])
        direction, excess = np.hsplit(solver(gram, penalties, np.float32)((targets.T @ seen.features).T), 2)
        change = (seen.features @ direction.astype(np.float32))[steps]
        if spread := np.sqrt(np.mean(np.square(change, dtype=float))):
            direction *= (
                self._exploration.step_length(logits[steps], change / np.float32(spread), size) / spread
            )
        self._readout = self._readout + sigmas * (
            direction - settings.pull_back * self._gram[-1, -1] * excess
        )
        self._average = settings.averaging * self._average + (1 - settings.averaging) * self._readout
        if settings.noise_rate and isinstance(self._exploration, Gaussian):
            growth = np.clip(
                settings.noise_rate * (advantages * (scores**2 - 1)).sum(axis=0) / count, -0.1, 0.1
            )
            decay = (self._updates / (self._updates + 1)) ** NOISE_DECAY
            self._noise = np.maximum(self._noise * np.exp(growth) * decay, LEAST_NOISE)

    def _critic_inputs(self, features: np.ndarray, droughts: np.ndarray) -> np.ndarray:
        more = self.player.extractor.more_features(features, self.settings.critic_features)
        scales = DROUGHT_SCALES[: None if self.settings.watches_droughts else 0]
        return np.hstack(
            [features[:, :-1], more, np.minimum(droughts[:, None] / scales, 1), features[:, -1:]]
        )

    def _penalties(self, gram: np.ndarray, damping: float) -> np.ndarray:
        """Relative to the inputs' variance, so that units do not matter. The floor covers rounding."""
        squares = gram.diagonal()
        variances = np.maximum(squares - gram[-1] ** 2 / gram[-1, -1], 0)
        floor = FLOOR * (squares[:-1] + FLOOR * squares[-1])
        return np.append(damping * self.player.extractor.penalties(variances[:-1]) + floor, 0)

    def _refit(self, seen: Experience, inputs: np.ndarray) -> np.ndarray:
        """Fit the extractor's statistics anew, and carry the readouts over so that they act as before."""
        outputs = np.column_stack(
            [seen.features @ np.hstack([self._readout, self._average]), inputs @ self._critic]
        )
        extractor, seen.features = self.player.extractor.refitted(seen.numbers, seen.logits, seen.is_final)
        self.player = replace(self.player, extractor=extractor)
        inputs = self._critic_inputs(seen.features, seen.droughts)
        gram, means = gram_of(inputs), outputs.mean(axis=0)
        cross = inputs.T @ (outputs - means).astype(np.float32) + np.outer(gram[-1], means)
        own = gram[np.ix_(self._own, self._own)]
        readouts = solver(own, self._penalties(own, CARRYING_DAMPING), np.float32)(cross[self._own, :-1])
        self._readout, self._average = np.hsplit(readouts, 2)
        self._critic = solver(gram, self._penalties(gram, CARRYING_DAMPING), np.float32)(cross[:, -1])
        self._gram = gram / len(inputs) * 0.5 * (self._updates > 1)
        return inputs

    def _rewards(self, played: Episodes, seen: Experience) -> np.ndarray:
        """While rewards are only a constant and a cost of effort, unusual readings are rewarded instead."""
        if not (self._is_lost and self.settings.curiosity and seen.numbers.size):
            return seen.rewards
        steps, self._critic = ~seen.is_final, 0 * self._critic
        actions = self.player.environment.interface.actions.as_input(seen.logits[steps])
        effort = np.column_stack([np.ones(len(actions)), np.square(actions).sum(axis=1)])
        rewards = seen.rewards[steps] - seen.rewards[0]
        unexplained = rewards - effort @ np.linalg.lstsq(effort, rewards)[0]
        is_telling = np.abs(unexplained).max() > 1e-3 * np.ptp(rewards) or (
            played.terminal.any() and seen.rewards.any()
        )
        self._is_lost = not is_telling and self._updates <= self.settings.curiosity
        if not self._is_lost:
            return seen.rewards
        offsets = seen.numbers - seen.numbers.mean(axis=0, dtype=float)
        return np.mean(offsets**2 / (offsets.var(axis=0) + 1e-30), axis=1)

    def readout(self) -> np.ndarray:
        return self._average.astype(np.float32)

    def state(self) -> State:
        return {name: np.asarray(getattr(self, f"_{name}")) for name in _STATE} | {
            "hardest": self.curriculum.hardest,
            "free_refits": np.asarray(self._free_refits),
        }

    def restore(self, state: State) -> None:
        for name in _STATE:
            setattr(
                self, f"_{name}", state[name] if np.ndim(getattr(self, f"_{name}")) else state[name].item()
            )
        self.curriculum.restore(state["hardest"])
        self._free_refits = int(state.get("free_refits", FREE_REFITS))


def jumps(seen: Experience, threads: int = 1) -> np.ndarray:
    """ΔᵀΔ over the features' changes Δ from step to step."""
    rows = np.flatnonzero(~(seen.is_final[:-1] | seen.is_final[1:]))[::JUMP_STRIDE]
    return JUMP_STRIDE * gram_of(seen.features[rows + 1] - seen.features[rows], threads)


def _check_fits(settings: GradientSettings, player: Player) -> None:
    (features, logits), env = player.readout_shape, player.environment.settings
    if settings.stickiness and not player.extractor.last_action:
        raise InputError(f"stickiness needs model 'retina', got {player.extractor.settings.model!r}.")
    for name in ("initial_logits", "noise_shape"):
        if (values := getattr(settings, name)) and len(values) != logits:
            raise InputError(f"{name} needs {logits} numbers for {env.env}, got {len(values)}.")
    steps = settings.population * settings.episodes * env.max_steps / env.frame_skip
    if (
        max(steps, settings.generation_frames or 0) * (features + settings.critic_features)
        > MAX_KEPT_FEATURES
    ):
        raise InputError(
            f"A generation's episodes would hold over {MAX_KEPT_FEATURES:,} features. "
            "Lower episodes or max_steps, or raise frame_skip."
        )
