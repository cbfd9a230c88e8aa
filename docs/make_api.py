"""Writes api.md from the public docstrings: python docs/make_api.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rcrc_keras as rc

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Train": "Config train Run sweep fit_readout open_workers register_factory",
    "Use an agent": "load_agent Agent SB3Policy evaluate record export plot",
    "Layers": "build_visual_model ESNCell SpectralConv2D",
    "Estimators": "ELMClassifier ELMRegressor HELMClassifier HELMRegressor HELMEncoder PrototypeEncoder",
    "Environments": "CarRacingVectorEnv GoalMaze random_layout learn_maze",
    "Errors": "InputError ConvergenceError DivergenceError",
}
METHODS = {
    "Config": "from_yaml replace",
    "Agent": "initial_state act summary with_readout save export",
    "SB3Policy": "predict",
    "ELMClassifier": "predict_proba save load",
    "HELMClassifier": "stacked",
}
OPENING = """\
# API reference

<!-- Made from the docstrings by `python docs/make_api.py`. -->

The [guide](guide.md) shows these in use, and [Settings](settings.md) lists the keys of `Config`. The tests
run every example below, after this:

```python
import gymnasium as gym
import keras
import numpy as np
import sklearn.datasets

import rcrc_keras as rc

run = rc.train(rc.Config.from_yaml("evolve", env="CartPole-v1", generations=2), "first")
agent = run.agent
```
"""


def entries(name: str) -> Iterator[tuple[str, Any]]:
    """A public name, and then its methods."""
    yield name, (thing := getattr(rc, name))
    yield from ((f"{name}.{method}", getattr(thing, method)) for method in METHODS.get(name, "").split())


def parameters(name: str, thing: Any) -> list[inspect.Parameter] | None:
    """None for the classes that a user does not construct."""
    if name == "Agent" or name.endswith("Error"):
        return None
    found = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing).parameters
    return [each.replace(annotation=each.empty) for key, each in found.items() if key not in ("self", "_")]


def _entry(name: str, thing: Any) -> Iterator[str]:
    yield f"{'####' if '.' in name else '###'} `{name}`"
    if (found := parameters(name, thing)) is not None:
        call = f"{name}({', '.join(map(str, found))})"
        yield f"```python\n{textwrap.fill(call, 110, subsequent_indent='    ')}\n```"
    prose, *parts = re.split(
        r"^(Args|Returns|Raises|Example):\n", inspect.cleandoc(thing.__doc__), flags=re.M
    )
    yield prose.strip()
    for heading, text in zip(parts[::2], parts[1::2], strict=True):
        text = textwrap.dedent(text).strip()
        if heading == "Example":
            yield f"```pycon\n{text}\n```"
        elif heading == "Returns":
            yield f"Returns {text[0].lower()}{text[1:]}"
        else:
            rows = (line.split(": ", 1) for line in re.sub(r"\n +", " ", text).splitlines())
            cells = (f"| `{keys.replace(', ', '`, `')}` | {meaning} |" for keys, meaning in rows)
            yield "\n".join([f"| {heading.replace('Args', 'Parameter')} | Meaning |", "|---|---|", *cells])


def page() -> str:
    index, blocks = ["| Section | Names |", "|---|---|"], []
    for section, names in SECTIONS.items():
        index.append(f"| {section} | {', '.join(f'[`{n}`](#{n.lower()})' for n in names.split())} |")
        blocks.append(f"## {section}")
        blocks += [block for name in names.split() for entry in entries(name) for block in _entry(*entry)]
    return "\n\n".join([OPENING.strip(), "\n".join(index), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
