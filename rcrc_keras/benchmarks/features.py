"""Each thing that one does with an agent, through Python, the command and a notebook, from a cold start."""

import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
import pandas as pd

from rcrc_keras.config import Config
from rcrc_keras.models.backend import keras
from rcrc_keras.runner.kernel import execute
from rcrc_keras.training.loop import train

_TRAIN = "rc.train(rc.Config.from_yaml('evolve', env='CartPole-v1', max_frames={0}"
_COMMAND = "train evolve --out=out --workers=1 --set=env=CartPole-v1 --set=max_frames={0}"
# The two sizes, the Python and the command.
JOBS: dict[str, tuple[tuple, str, str]] = {
    "start_from": (
        (3_000, 30_000),
        _TRAIN + "), 'out', 1, start_from='3/0')",
        _COMMAND + " --start-from=3/0",
    ),
    "extractor": (
        (3_000, 30_000),
        _TRAIN + ", extractor='own.keras'), 'out', 1)",
        _COMMAND + " --set=extractor=own.keras",
    ),
    "export": (("3/0", "carracing-evolve"), "rc.export('{0}', 'out/a.onnx')", "export {0} out/a.onnx"),
    "plot": ((3, 30), "rc.plot('{0}', 'out/a.pdf')", "plot {0} --out=out/a.pdf"),
    "record": (
        (50, 500),
        "rc.record('3/0', 'out/a.mp4', max_steps={0})",
        "record 3/0 out/a.mp4 --max-steps={0}",
    ),
}


def run(names: tuple[str, ...] = tuple(JOBS)) -> pd.DataFrame:
    """CPU seconds of the new process, which for a notebook is its kernel."""
    with TemporaryDirectory() as folder, chdir(folder):
        _prepare()
        rows = [
            (name, size, *_timed(code.format(size), command.format(size)))
            for name in names
            for sizes, code, command in [JOBS[name]]
            for size in sizes
        ]
    return pd.DataFrame(rows, columns=["feature", "size", "Python", "command", "notebook"])


def _prepare() -> None:
    config = Config.from_yaml("evolve", env="CartPole-v1", target_score=500)
    first = train(config, "first", workers=1, progress=False)
    for count in JOBS["plot"][0]:
        for copy in range(count):
            shutil.copytree(first.folder, f"{count}/{copy}")
    keras.Sequential([keras.Input((4,)), keras.layers.Dense(256, "tanh")]).save("own.keras")


def _timed(code: str, command: str) -> list[float]:
    code = f"import rcrc_keras as rc\n{code}"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, "job.ipynb")
    seconds = []
    for arguments in (["-c", code], ["-m", "rcrc_keras", *command.split()], None):
        start = _children_seconds()
        if arguments:
            subprocess.run([sys.executable, *arguments], check=True)
        elif error := execute(Path("job.ipynb"), Path("executed.ipynb"), {}):
            raise RuntimeError(error)
        seconds.append(_children_seconds() - start)
        shutil.rmtree("out")
    return seconds


def _children_seconds() -> float:
    return os.times().children_user + os.times().children_system
