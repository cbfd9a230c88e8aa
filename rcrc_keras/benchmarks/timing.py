"""Time contenders side by side, and lay out the table that every benchmark returns."""

from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter

import pandas as pd

COLUMNS = ["case", "contender", "rate", "unit", "ours_times_faster", "note"]


def measure_rates(
    contenders: Mapping[str, Callable[[], float]], rounds: int = 5, clock: Callable[[], float] = perf_counter
) -> dict[str, float]:
    """Median units of work a second. Each contender does some work and returns how much, such as frames."""
    for work in contenders.values():
        work()  # Compiling and tracing happen here, untimed.
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    # Taking turns spreads any change in the machine's load over all contenders.
    for _ in range(rounds):
        for name, work in contenders.items():
            start = clock()
            amount = work()
            rates[name].append(amount / (clock() - start))
    return {name: median(measured) for name, measured in rates.items()}


def comparison(
    case: str, rates: Mapping[str, float | None], unit: str, ours: str, notes: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """A row for each contender, set against the one named `ours`. A rate of None means not installed."""
    table = pd.DataFrame({"contender": list(rates), "rate": pd.Series(list(rates.values()), dtype=float)})
    notes = {name: "not installed" for name, rate in rates.items() if rate is None} | dict(notes or {})
    return table.assign(
        case=case,
        unit=unit,
        ours_times_faster=rates[ours] / table["rate"],
        note=[notes.get(name, "") for name in rates],
    )[COLUMNS]
