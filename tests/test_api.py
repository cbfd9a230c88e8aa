"""The public names: their docstrings, the page made from those, and what a type checker sees."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import pytest
from rcrc_kit import run_python

import rcrc_keras as rc

ROOT = Path(__file__).parents[1]
API = runpy.run_path(str(ROOT / "docs/make_api.py"))
NAMES = " ".join(API["SECTIONS"].values()).split()


def test_the_page_has_every_public_name_as_it_is_now():
    assert sorted(NAMES) == sorted(rc.__all__)
    assert API["PAGE"].read_text("utf-8") == API["page"](), "Run python docs/make_api.py"


@pytest.mark.parametrize("name", NAMES)
def test_a_docstring_gives_each_parameter_and_an_example(name):
    assert name.endswith("Error") or ">>>" in getattr(rc, name).__doc__
    for entry, thing in API["entries"](name):
        lines = re.findall(
            r"^    ([\w*, ]+): ", inspect.cleandoc(thing.__doc__).partition("Raises:")[0], re.M
        )
        described = re.findall(r"\w+", " ".join(lines))
        assert sorted(described) == sorted(each.name for each in API["parameters"](entry, thing) or [])


def test_the_examples_give_what_they_show(scratch):
    names = {}
    exec(re.search(r"```python\n(.*?)```", API["OPENING"], re.S)[1], names)
    runner = doctest.DocTestRunner()
    for entry, thing in (pair for name in NAMES for pair in API["entries"](name)):
        runner.run(doctest.DocTestParser().get_doctest(thing.__doc__, dict(names), entry, None, None))
    assert runner.tries > len(NAMES)
    assert runner.failures == 0


def test_a_type_checker_sees_the_public_names(tmp_path):
    program = "import rcrc_keras as rc\nreveal_type(rc.evaluate('x').mean)\nrc.train(rc.Config(), out=3)"
    options = "--no-site-packages", "--follow-imports=silent", f"--cache-dir={tmp_path}", "--config-file="
    found = run_python("-m", "mypy", *options, "-c", program, cwd=ROOT).stdout
    assert re.search(r'Revealed type is "(builtins\.)?float"', found)
    assert 'Argument "out" to "train" has incompatible type' in found
    assert (ROOT / "rcrc_keras/py.typed").exists()
