"""Table 3: the time to fit the H-ELM's encoder, against backpropagation to the same accuracy."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from time import perf_counter, process_time
from typing import Any

import pandas as pd

from rcrc_keras.experiments.helm.accuracy import LABELS, Task
from rcrc_keras.experiments.helm.paper import AUTOENCODER_SECONDS, HELM_SECONDS
from rcrc_keras.models.helm.estimators import PUBLISHED_ENCODER, HELMEncoder
from rcrc_keras.models.helm.stacked_autoencoder import train_autoencoder
from rcrc_keras.progress import progress_bar

OURS, PUBLISHED = "H-ELM, our defaults", "H-ELM, published settings"
LAYERWISE, END_TO_END = "autoencoder, layer by layer first", "autoencoder, end to end"
_HIDDEN = (400, 100)
_EQUAL = 0.1  # points of accuracy


def speed_scores(seeds: Sequence[int], per_cell: int, nodes: int, max_epochs: int) -> pd.DataFrame:
    """A row for each seed and method. Every encoder is 900-400-100 and is scored by the same classifier.

    Backpropagation stops at the first epoch that brings its validation accuracy within 0.1 points of our
    H-ELM's, and its clock stops during those checks. `accuracy` is on a separate test set.
    """
    warm_up = Task.draw(1, 0).train  # TensorFlow's first fit in a process pays for its start-up
    next(train_autoencoder(warm_up, (2,), pretrain=False, seed=0))
    rows = []
    for seed in progress_bar(seeds, desc="Table 3"):
        validation, test = Task.draw(per_cell, seed, "validation"), Task.draw(per_cell, seed)
        x = test.train
        methods = {
            OURS: _closed_form(HELMEncoder(_HIDDEN, seed=seed), x),
            PUBLISHED: _closed_form(HELMEncoder(_HIDDEN, seed=seed, **PUBLISHED_ENCODER), x),
            LAYERWISE: train_autoencoder(x, _HIDDEN, pretrain=True, seed=seed),
            END_TO_END: train_autoencoder(x, _HIDDEN, pretrain=False, seed=seed),
        }
        target = 0.0
        for method, stages in methods.items():
            for stage in _timed(islice(stages, max_epochs)):
                accuracy = validation.through(stage["encode"]).accuracy(nodes=nodes)
                if method == OURS:
                    target = accuracy - _EQUAL
                if accuracy >= target:
                    break
            tested = test.through(stage.pop("encode")).accuracy(nodes=nodes)
            rows.append(
                {"seed": seed, "method": method, "accuracy": tested, "equal": accuracy >= target} | stage
            )
    return pd.DataFrame(rows)


def table_3(scores: pd.DataFrame) -> pd.DataFrame:
    """`times_ours` compares median CPU seconds, which other work on the machine disturbs least."""
    table = scores.groupby("method", sort=False).agg(
        accuracy=("accuracy", "mean"),
        accuracy_std=("accuracy", "std"),
        cpu_seconds=("cpu_seconds", "mean"),
        cpu_seconds_std=("cpu_seconds", "std"),
        cpu_seconds_median=("cpu_seconds", "median"),
        passes=("passes", "mean"),
        seeds_equal=("equal", "sum"),
        seeds=("seed", "size"),
    )
    quoted = {PUBLISHED: HELM_SECONDS, LAYERWISE: AUTOENCODER_SECONDS}
    table.insert(0, "quoted_seconds", table.index.map(quoted))
    medians = table["cpu_seconds_median"]
    return table.assign(times_ours=medians / medians[OURS], labels=LABELS)


def _closed_form(encoder: HELMEncoder, x: Any) -> Iterator[Callable]:
    yield encoder.fit(x).network_


def _timed(stages: Iterator[Callable]) -> Iterator[dict[str, Any]]:
    """Each encoder with the time spent making it and those before it."""
    seconds = cpu_seconds = 0.0
    wall, cpu = perf_counter(), process_time()
    for passes, encode in enumerate(stages, 1):
        seconds += perf_counter() - wall
        cpu_seconds += process_time() - cpu
        yield {"encode": encode, "passes": passes, "seconds": seconds, "cpu_seconds": cpu_seconds}
        wall, cpu = perf_counter(), process_time()
