"""The `rcrc` command. Each command imports what it needs, so that help and errors come at once."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from rcrc_keras.errors import InputError, unknown_name

BENCHMARKS = ("simulator", "cnn", "training", "act", "interfaces", "features", "elm", "maze", "ppo")

app = typer.Typer(
    help="Control from pixels with fixed random networks.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
AgentSource = Annotated[str, typer.Argument(help="A .keras file, a run folder, or a shipped agent's name.")]
WorkerCount = Annotated[
    int | None, typer.Option(help="Local processes; by default one a core. 1 is this process.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use an existing Dask cluster.")]
Seed = Annotated[int, typer.Option(help="Gymnasium's seed of the first episode.")]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="May be repeated.")]
TensorBoard = Annotated[bool, typer.Option("--tensorboard", help="Also write TensorBoard logs in --out.")]
Imports = Annotated[
    list[str] | None,
    typer.Option("--import", metavar="MODULE", help="Registers an environment or a factory."),
]
MaxSteps = Annotated[int | None, typer.Option(help="Stop an episode after this many frames.")]
EnvKwargs = Annotated[
    list[str] | None,
    typer.Option("--env-kwarg", metavar="KEY=VALUE", help="Together, these replace the agent's env_kwargs."),
]


@app.command()
def train(
    out: Annotated[Path, typer.Option(help="The run folder. The same command again resumes.")],
    params: Annotated[
        str, typer.Argument(help="A YAML file, a preset such as paper, evolve or imitate, or a run folder.")
    ] = "evolve",
    changes: Changes = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    tensorboard: TensorBoard = False,
    modules: Imports = None,
    start_from: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Fine-tune this file, run folder or shipped agent.")
    ] = None,
) -> None:
    """Train an agent."""
    from rcrc_keras.config import Config
    from rcrc_keras.settings.presets import PRESETS
    from rcrc_keras.settings.reading import read_assignments

    _import_all(modules)
    if Path(params).is_dir() and params.lower() not in PRESETS:
        from rcrc_keras.training.runs import Run

        config = Run(params).config.replace(**read_assignments(changes or []))
    else:
        config = Config.from_yaml(params, **read_assignments(changes or []))
    from rcrc_keras.scores import shown
    from rcrc_keras.training.loop import train

    with _resumable("run"):
        run = train(config, out, workers, scheduler, tensorboard=tensorboard, start_from=start_from)
    chosen, last = run.manifest["chosen"], run.history.iloc[-1]
    teacher, stopped = ", with a teacher" * run.manifest["uses_teacher"], run.manifest.get("stopped")
    print(f"Trained on {last.frames:,.0f} frames in {last.seconds / 60:.1f} minutes{teacher}.")
    if stopped:
        print(f"It stopped because {stopped}.")
    print(f"Kept generation {chosen['generation']} in {out}; validation score {shown(chosen['validation'])}.")
    print("`rcrc evaluate` gives its score on test episodes.")


@app.command()
def sweep(
    file: Annotated[Path, typer.Argument(help="A YAML file of settings, with seeds, grid and variants.")],
    out: Annotated[Path, typer.Option(help="The sweep's folder. The same command again resumes.")],
    changes: Changes = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    tensorboard: TensorBoard = False,
    modules: Imports = None,
) -> None:
    """Train every combination of settings on every seed, and compare them."""
    from rcrc_keras.scores import shown
    from rcrc_keras.settings.reading import read_assignments
    from rcrc_keras.sweeps import sweep

    _import_all(modules)
    with _resumable("sweep"):
        summary = sweep(
            file, out, workers, scheduler, True, tensorboard, **read_assignments(changes or [])
        ).summary
    table = summary[["combination", "uses_teacher", "seeds", "validation", "ci95_low", "ci95_high"]]
    table = table if table.uses_teacher.any() else table.drop(columns="uses_teacher")
    print(table.to_string(index=False, na_rep="", float_format=shown))
    print(f"Wrote results.csv, summary.csv and curves.png in {out}.")


@app.command()
def evaluate(
    agent: AgentSource,
    episodes: int = 100,
    seed: Seed = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print every score and the versions.")] = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    modules: Imports = None,
    options: EnvKwargs = None,
    max_steps: MaxSteps = None,
) -> None:
    """Score an agent on Gymnasium itself, on test episodes."""
    from rcrc_keras.evaluation import evaluate

    _import_all(modules)
    result = evaluate(
        agent, episodes, seed, workers, scheduler, env_kwargs=_env_kwargs(options), max_steps=max_steps
    )
    print(json.dumps(result.to_dict()) if as_json else result)


@app.command()
def record(
    agent: AgentSource,
    file: Path,
    seed: Seed = 0,
    modules: Imports = None,
    options: EnvKwargs = None,
    max_steps: MaxSteps = None,
) -> None:
    """Write one episode on Gymnasium to a .gif or .mp4 file."""
    from rcrc_keras.agents.recording import record
    from rcrc_keras.scores import shown

    _import_all(modules)
    score = record(agent, file, seed, env_kwargs=_env_kwargs(options), max_steps=max_steps)
    print(f"Wrote {file}; this episode scored {shown(score)}.")


@app.command()
def export(agent: AgentSource, file: Path, modules: Imports = None, options: EnvKwargs = None) -> None:
    """Write an agent as an ONNX file, preprocessing included."""
    from rcrc_keras.agents.exporting import export

    _import_all(modules)
    export(agent, file, env_kwargs=_env_kwargs(options))
    print(f"Wrote {file}.")


@app.command()
def plot(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, or folders of them such as a sweep's.")],
    out: Annotated[Path, typer.Option(help="A .png, .pdf or .svg file.")],
    x: Annotated[str, typer.Option(help="frames, generation or seconds.")] = "frames",
    y: Annotated[str | None, typer.Option(help="A column of history.csv; by default validation.")] = None,
) -> None:
    """Compare learning curves. Runs that differ only in their seed share a band."""
    from rcrc_keras.training.curves import plot

    plot(runs, out, x, y)
    print(f"Wrote {out}.")


@app.command()
def reproduce(
    experiments: Annotated[list[str] | None, typer.Argument(help="By default, all of them.")] = None,
    full: Annotated[bool, typer.Option("--full", help="The full size rather than the quick one.")] = False,
    out: Path = Path("outputs"),
    changes: Changes = None,
) -> None:
    """Run the experiments' notebooks and write the report page."""
    from rcrc_keras.reproduce import reproduce
    from rcrc_keras.settings.reading import read_assignments

    page = reproduce(experiments or (), "full" if full else "quick", out, read_assignments(changes or []))
    print(f"The report is {page}.")


@app.command()
def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(help=f"Of {', '.join(BENCHMARKS)}. By default all but ppo, which takes hours."),
    ] = None,
    changes: Changes = None,
) -> None:
    """Time us and our peers side by side. Run it on an idle machine."""
    for name in names or ():
        if name not in BENCHMARKS:
            raise unknown_name("benchmark", name, BENCHMARKS)
    from rcrc_keras.benchmarks.isolation import run_benchmark
    from rcrc_keras.provenance import hardware, versions
    from rcrc_keras.settings.reading import read_assignments

    print(", ".join(f"{key} {value}" for key, value in (hardware() | versions()).items()))
    for name in names or BENCHMARKS[:-1]:
        table = run_benchmark(name, read_assignments(changes or [])).round(2).astype(object)
        print(f"\n## {name}\n\n{table.where(table.notna(), None).to_markdown(index=False)}", flush=True)


@contextmanager
def _resumable(what: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"Stopped. The same command resumes this {what}.", file=sys.stderr)
        raise


def _env_kwargs(options: list[str] | None) -> dict | None:
    from rcrc_keras.settings.reading import read_assignments

    return read_assignments(options, fold_case=False) if options else None


def _import_all(modules: list[str] | None) -> None:
    from rcrc_keras.envs.trust import import_trusted

    for module in modules or ():
        import_trusted(module)


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
