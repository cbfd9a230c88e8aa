import json
import signal
import subprocess
import sys
import time

import psutil
import pytest
from notebook_kit import PARAMETERS, START, WORK, write_notebook

from rcrc_keras import files
from rcrc_keras.errors import InputError
from rcrc_keras.report import write_report
from rcrc_keras.reproduce import reproduce
from rcrc_keras.runner.record import read_record

START_WITH_EXTRA = """
from rcrc_keras import notebook
from rcrc_keras.config import Config
extra = notebook.start(extra=Config.model_fields)
"""


@pytest.fixture
def add(tmp_path, monkeypatch):
    """Returns a function that adds an experiment to an otherwise empty project."""
    monkeypatch.setattr(files, "NOTEBOOKS", tmp_path)
    monkeypatch.setattr(files, "PARAMS", tmp_path)
    monkeypatch.chdir(tmp_path)

    def add(name, settings="generations: 1", **cells):
        write_notebook(tmp_path / f"{name}.ipynb", **cells)
        (tmp_path / f"{name}.quick.yaml").write_bytes(settings.encode())
        return tmp_path / "outputs" / "quick" / name

    return add


def test_a_run_uses_this_interpreter_and_is_not_repeated(add, tmp_path, monkeypatch, capfd):
    decoy = tmp_path / "jupyter" / "kernels" / "python3"
    decoy.mkdir(parents=True)
    (decoy / "kernel.json").write_text(
        json.dumps({"argv": ["false"], "display_name": "", "language": "python"})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # With this set, ipykernel handles its streams differently.
    bar = "from rcrc_keras.progress import progress_bar\n"
    bar += "for _ in progress_bar(range(500), desc='laps', mininterval=0, miniters=1): pass\n"
    add("a", "\ufeffsigma: 1e-3\r\n\r\npopulation: 1e1\r\n", work=bar + WORK, start=START_WITH_EXTRA)

    report = reproduce(out="my {results}", overrides={"data": tmp_path / "mnist.npz"})
    folder = report.parent / "a"
    assert (folder / "sigma.txt").read_text() == "0.001"
    assert read_record(folder).parameters["population"] == 10
    assert "250/500" in capfd.readouterr().err
    assert "250/500" not in (folder / "executed.ipynb").read_text()

    reproduce(out="my {results}", overrides={"data": tmp_path / "mnist.npz"})
    assert "a: already complete" in capfd.readouterr().err


def test_stale_results_never_pass_for_new_ones(add, tmp_path, capfd):
    def is_run(**overrides):
        reproduce(overrides=overrides)
        return "a: running" in capfd.readouterr().err

    start = f"import pathlib, rcrc_keras.files\nrcrc_keras.files.PARAMS = pathlib.Path()\n{START}"
    folder, preset = add("a", start=start), tmp_path / "evolve.car_racing.yaml"
    preset.write_text("sigma: 1")
    assert is_run()
    preset.write_text("sigma: 1  # a comment changes nothing")
    (tmp_path / "paper.full.yaml").write_text("generations: 7")
    assert not is_run()

    preset.write_text("sigma: 2")
    assert "earlier presets" in write_report(folder.parent).read_text()
    assert is_run()
    assert "earlier presets" not in (folder.parent / "report.md").read_text()
    add("a", parameters=PARAMETERS.replace("0.1", "0.2"), start=start)
    assert is_run()
    assert is_run(sigma=0.5)
    assert (folder / "sigma.txt").read_text() == "0.5"
    assert sorted(path.read_text() for path in folder.glob("*/*/sigma.txt")) == ["0.1", "0.1", "0.2"]


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ("sigam: 1", {}, r"second \(quick\): Unknown parameter 'sigam'. Did you mean 'sigma'"),
        ("populaton: 1", {}, "Did you mean 'population'"),
        ("sigma: wide", {}, "sigma.*'wide'"),
        ("sigma: 1", {"overrides": {"dta": "x"}}, "Did you mean 'data'"),
        ("sigma: 1", {"experiments": ["first", "secnd"]}, "Did you mean 'second'"),
        ("sigma: 1", {"size": "ful"}, "Did you mean 'full'"),
        ("sigma: 1", {"size": "full"}, r"first\.full\.yaml"),
        ("sigma: 1", {"out": "first.ipynb"}, "is a file, not a folder"),
    ],
)
def test_mistakes_are_found_before_any_work(add, tmp_path, settings, arguments, message):
    add("first")
    add("second", settings, start=START_WITH_EXTRA)
    with pytest.raises(InputError, match=message):
        reproduce(**arguments)
    assert not (tmp_path / "outputs").exists()


def test_failures_and_skips_do_not_stop_the_rest(add):
    broken = add("broken", work="1 / 0", parameters='out: str = ""\ngenerations: int = 1')
    killed = add("killed", work="import os\nos.kill(os.getpid(), 9)")
    skipped = add("skipped", work="notebook.skip(f'No {data}.')")
    with pytest.raises(InputError) as raised:
        reproduce(overrides={"data": "digits"})
    assert "broken failed: ZeroDivisionError in cell [4]: division by zero" in str(raised.value)
    assert "killed failed: its kernel died" in str(raised.value)
    assert "skipped" not in str(raised.value).replace(str(skipped.parent), "")
    statuses = [read_record(folder).status for folder in (broken, killed, skipped)]
    assert statuses == ["incomplete", "incomplete", "skipped"]
    assert "No digits." in (skipped.parent / "report.md").read_text()


def test_ctrl_c_leaves_no_kernel_and_no_noise(add):
    folder = add("slow", work=f"import time\n{WORK}\ntime.sleep(60)")
    script = """
import pathlib, signal, sys
from rcrc_keras import files, reproduce
signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs start with it ignored.
files.NOTEBOOKS = files.PARAMS = pathlib.Path()
try:
    reproduce.reproduce()
except KeyboardInterrupt:
    sys.exit(130)
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as runner:
        while not (folder / "sigma.txt").exists() and runner.poll() is None:
            time.sleep(0.05)
        (kernel,) = (p for p in psutil.Process(runner.pid).children() if "ipykernel_launcher" in p.cmdline())
        runner.send_signal(signal.SIGINT)
        _, messages = runner.communicate(timeout=30)
    assert (runner.returncode, messages) == (130, "slow: running\n")
    assert not kernel.is_running()
    assert read_record(folder).status == "incomplete"
