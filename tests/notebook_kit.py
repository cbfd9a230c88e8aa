"""Small notebooks for the tests of the runner."""

import nbformat

PARAMETERS = 'out: str = "results"\nsigma: float = 0.1\ngenerations: int = 2\ndata: str | None = None'
START = "from rcrc_keras import notebook\nnotebook.start()"
WORK = "from pathlib import Path\nPath(out, 'sigma.txt').write_text(repr(sigma))"


def write_notebook(path, work=WORK, parameters=PARAMETERS, start=START):
    cells = [nbformat.v4.new_code_cell(source) for source in (parameters, start, work, "notebook.finish()")]
    cells[0].metadata.tags = ["parameters"]
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec}), path)
    return path
