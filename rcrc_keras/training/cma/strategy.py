"""pycma's CMA-ES with its own random streams, and a state made of plain arrays."""

from inspect import getattr_static
from typing import Any

import cma
import numpy as np

from rcrc_keras.errors import InputError
from rcrc_keras.seeds import stream
from rcrc_keras.training.learner import State, under, within

MAX_FULL_COVARIANCE = 6000  # weights; pycma then holds about 2 GB
MAX_GENERATION = 50_000_000  # weights of all candidates together
SLOWEST = 0.01  # of the mean's full step
_ALIASES = ("B", "C")  # of the sampler's two large matrices
_SIZES = ("N", "N_pheno", "dimension", "dim")


class _TwoPointAdaptation(cma.sigma_adaptation.CMAAdaptSigmaTPA):
    def check_consistency(self, es: Any) -> None:
        """Skipped, because pycma's self-check draws from NumPy's global generator."""


_RULES = {"csa": cma.sigma_adaptation.CMAAdaptSigmaCSA, "tpa": _TwoPointAdaptation}


class CMAES:
    """Maximises scores, starting from zero."""

    def __init__(
        self,
        size: int,
        sigma: float,
        population: int,
        seed: int,
        rule: str = "csa",
        diagonal: bool = False,
        *,
        mirrored: bool = False,
        mean_step: float = 1,
        slowing: float | None = None,
        cooling: float | None = None,
    ) -> None:
        if size > MAX_FULL_COVARIANCE and not diagonal:
            raise InputError(
                f"A full covariance over {size:,} weights is too large "
                f"(the limit is {MAX_FULL_COVARIANCE:,}). Set covariance=diagonal."
            )
        if size * population > MAX_GENERATION:
            raise InputError(
                f"A population of {population:,} with {size:,} weights each is too large (the limit is "
                f"{MAX_GENERATION:,} weights in all). Lower population, or set components."
            )
        self._seed, self._is_mirrored = seed, mirrored and population > 2
        self._cooling = 0.5 ** (1 / cooling) if cooling else 1.0
        self._mean_step, self._slowing = mean_step, slowing or np.inf
        self._random = stream(seed, "candidates")
        options = {
            "popsize": population,
            "AdaptSigma": _RULES[rule],  # pycma's own choice changes with the number of weights
            "CMA_diagonal": diagonal,
            "CMA_mirrors": 0,
            # pycma's second remedy for a thin covariance changes coordinates, so `mean` would be no readout.
            "conditioncov_alleviate": [1e8, 0],
            "randn": self._normal,
            "seed": np.nan,  # leaves NumPy's global generator alone
            "verbose": -9,
        }
        if population == 2:  # pycma takes two candidates only as a mirrored pair
            options |= {"CMA_mirrors": 1, "CMA_mirrormethod": 0}
        self._strategy = cma.CMAEvolutionStrategy(np.zeros(size), sigma, options)

    def _normal(self, count: int, *shape: int) -> np.ndarray:
        if not (self._is_mirrored and shape):
            return self._random.standard_normal((count, *shape))
        half = self._random.standard_normal((-(-count // 2), *shape))
        return np.concatenate([half, -half])[:count]

    @property
    def mean(self) -> np.ndarray:
        return self._strategy.mean

    @property
    def sigma(self) -> float:
        return float(self._strategy.sigma)

    @property
    def generations(self) -> int:
        return self._strategy.countiter

    def ask(self) -> np.ndarray:
        self._random = stream(self._seed, "candidates", self.generations)
        self._asked = self._strategy.ask()
        return np.array(self._asked)

    def tell(self, scores: np.ndarray, weight_decay: float = 0) -> None:
        costs = weight_decay * np.square(self._asked).mean(axis=1) - scores
        # Where luck does much of the ranking, the mean wanders by an amount that σ does not change.
        step = self._mean_step * 0.5 ** (self.generations / self._slowing)
        self._strategy.sp.cmean = np.array(max(step, SLOWEST))
        self._strategy.tell(self._asked, costs.tolist())
        self._strategy.sigma *= self._cooling
        # pycma would keep hundreds of generations of candidates.
        self._strategy.archive.truncate_to(0)
        self._strategy.sent_solutions.truncate_to(0)

    def state(self) -> State:
        """Every number that pycma holds. A pickle would do the same, but loading one can run code."""
        state: State = {}
        for name, part in self._parts().items():
            numbers = {key: value for key, value in vars(part).items() if _is_numeric(value)}
            if part is self._strategy:
                numbers = {key: value for key, value in numbers.items() if key not in _ALIASES}
            state |= under(name, {key: np.asarray(value) for key, value in numbers.items()})
        return state | {"injected": np.array(self._strategy.pop_injection_directions)}

    def restore(self, state: State) -> None:
        """Raises KeyError or ValueError for a state that no search of this size could have had."""
        if not state["strategy.countiter"]:
            return
        if not (state["strategy.countiter"] > 0 and 0 < state["strategy.sigma"] < np.inf):
            raise ValueError("its generation count or its sigma is not a positive number")
        # pycma completes its parts during the first generation.
        self.ask()
        self.tell(np.arange(len(self._asked)))
        for name, part in self._parts().items():
            for key, value in within(name, state).items():
                if not self._fits(part, key, value):
                    raise ValueError(f"{name}.{key} has a wrong name, shape or value")
                vars(part)[key] = value if value.ndim else value.item()
        if state["injected"].shape != np.shape(self._strategy.pop_injection_directions):
            raise ValueError("injected has a wrong shape")
        self._strategy.pop_injection_directions = list(state["injected"])
        self._strategy._updateBDfromSM(self._strategy.sm)

    def _fits(self, part: Any, key: str, value: np.ndarray) -> bool:
        """A stored number may replace only a number, never one of pycma's methods or objects."""
        present = getattr_static(part, key, None)
        if not _is_numeric(value) or not (present is None or _is_numeric(present)):
            return False
        if key in _SIZES:
            return value.tolist() in (present, len(self.mean))
        if value.ndim and not np.isfinite(value).all():
            return False
        # pycma adds some attributes late, and widens the scales from one number to one for each weight.
        return present is None or value.shape in (np.shape(present), key == "scaling" and self.mean.shape)

    def _parts(self) -> dict[str, Any]:
        strategy = self._strategy
        return {
            "strategy": strategy,
            "sampler": strategy.sm,
            "rule": strategy.adapt_sigma,
            "scales": strategy.sigma_vec,
        }


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.ndarray) and np.asarray(value).dtype.kind in "bif"
