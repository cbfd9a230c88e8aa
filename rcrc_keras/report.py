"""Save an experiment's tables, figures and claims, and gather them into one page."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import quote

import numpy as np
import pandas as pd
import yaml
from numpy.typing import ArrayLike
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from rcrc_keras.errors import InputError
from rcrc_keras.files import checked_file, replacing
from rcrc_keras.runner.record import RECORD, Record, basis, read_record
from rcrc_keras.scores import interval95

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["reproduced", "not reproduced", "inconclusive", "not tested"]
_CLAIMS, _EVIDENCE = "claims.json", "evidence.md"
# Text that already has apostrophes before such a sign gains one too, so that reading it back is exact.
_FORMULA = re.compile(r"'*\s*[=+@-]")
_TITLE, _EVIDENCE_HEADING = "# Reproduction report", "### "
_OUTLINE = Path(__file__).with_name("report_outline.yaml")
_FEW_CLAIMS = 2
NOT_RUN = "not run: "  # opens `ours` for a claim whose runs are missing


@dataclass(frozen=True, config=ConfigDict(coerce_numbers_to_str=True, extra="forbid"))
class Claim:
    """One statement of a paper, with the figure that it gives (`theirs`) and the one measured here."""

    paper: str
    claim: str
    theirs: str
    ours: str
    verdict: Verdict
    topic: str = ""  # the line at the top of the report that it counts towards; by default its paper's


class _Part(NamedTuple):
    title: str
    topic: str = ""
    shows: Mapping[str, str] = MappingProxyType({})


_CLAIM_LIST = TypeAdapter(list[Claim])


def verdict(holds: bool | None) -> Verdict:
    """None says that the evidence allows either answer."""
    return "inconclusive" if holds is None else "reproduced" if holds else "not reproduced"


def decided(holds: bool, may_hold: bool | np.ndarray) -> bool | None:
    """A claim that misses its rule fails only if the measurement also rules it out."""
    return True if holds else None if may_hold else False


def mean_reaches(level: float, values: ArrayLike) -> bool | None:
    """Left open if the mean is lower but its 95% interval is not."""
    return decided(np.asarray(values).mean() >= level, not interval95(values)[1] < level)


def save_table(table: pd.DataFrame, out: str | Path, name: str) -> pd.DataFrame:
    """Write NAME.csv in full precision and NAME.md rounded. Returns the table, for the notebook to show."""
    _write_table(table, out, name)
    return table


def read_table(path: Path) -> pd.DataFrame:
    """A CSV file from `save_table`, with its numbers and text as they were given."""
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    return table.map(_restored).rename(columns=_restored)


def save_figure(figure: Figure, out: str | Path, name: str) -> None:
    """Write NAME.png and NAME.pdf."""
    from rcrc_keras import figures  # Matplotlib is slow to import

    figures.save_figure(figure, out, name)


def save_claims(claims: list[Claim], out: str | Path) -> pd.DataFrame:
    """Write all of an experiment's claims for the report, and drop the evidence for earlier ones."""
    if _is_evidence(page := Path(out, _EVIDENCE)):
        page.with_suffix(".csv").unlink(missing_ok=True)
        page.unlink()
    _write(Path(out, _CLAIMS), _CLAIM_LIST.dump_json(claims, indent=2).decode() + "\n")
    return pd.DataFrame(claims).drop(columns="topic", errors="ignore")


def save_evidence(title: str, note: str, table: pd.DataFrame, out: str | Path) -> pd.DataFrame:
    """Write a table that explains the claims' verdicts. The report prints it below them, after `note`."""
    page = Path(out, _EVIDENCE)
    for path in (page, page.with_suffix(".csv")):
        if path.exists() and not _is_evidence(page):
            raise InputError(f"{path} was not written by save_evidence. Give that file another name.")
    _write_table(table, out, page.stem, f"{_EVIDENCE_HEADING}{_markdown(title)}\n\n{_markdown(note)}\n\n")
    return table


def report_path(folder: str | Path) -> Path:
    """Where the report goes. Raises if a file of someone else's is there."""
    path = Path(folder, "report.md")
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(_TITLE.encode())):
        raise InputError(f"{path} is not a report from this program. Move it, or choose another `out`.")
    return path


def write_report(folder: str | Path) -> Path:
    """Write report.md from the experiments in the subfolders. Only complete ones contribute results."""
    path = report_path(folder)
    found = sorted(path.parent.glob(f"*/{RECORD}"))
    records = {file.parent: record for file in found if (record := read_record(file.parent))}
    if not records:
        raise InputError(f"{folder} holds no experiments.")
    outline = _outline()
    order = [*outline, *(place.name for place in records)]
    records = dict(sorted(records.items(), key=lambda item: order.index(item[0].name)))
    complete = {place: record for place, record in records.items() if record.status == "complete"}
    parts = {place: outline.get(place.name, _Part(_markdown(place.name))) for place in complete}
    claims = {place: _read_claims(place) for place in complete}

    topics: dict[str, list[Claim]] = {}
    for place, part in parts.items():
        for claim in claims[place]:
            topics.setdefault(claim.topic or part.topic or claim.paper, []).append(claim)
    blocks = [_TITLE, "\n".join(_headline(*topic) for topic in topics.items())]
    for place, part in parts.items():
        blocks += _section(place, complete[place], part, claims[place])
    statuses = [
        (place.name, record.status, record.reason or _age(record)) for place, record in records.items()
    ]
    blocks += ["## Experiments", _markdown_table(pd.DataFrame(statuses, columns=["Name", "Status", "Note"]))]
    blocks += ["## Files", "\n".join(_files(place.name, record) for place, record in complete.items())]
    _write(path, "\n\n".join(filter(None, blocks)) + "\n")
    return path


def _outline() -> dict[str, _Part]:
    return {name: _Part(**part) for name, part in yaml.safe_load(_OUTLINE.read_text("utf-8")).items()}


def _headline(topic: str, claims: list[Claim]) -> str:
    """A topic with few claims gives their figures, and one with many names those that fail."""
    tested = [claim for claim in claims if claim.verdict != "not tested"]
    if all(claim.ours.startswith(NOT_RUN) for claim in claims):
        words = "Not tested, since the runs that it needs have not been made."
    elif not tested:
        words = "Not tested at this size or with these settings."
    elif len(tested) <= _FEW_CLAIMS:
        words = " ".join(
            f"{_gist(c)}: **{c.verdict}**. Ours: {_markdown(c.ours)}. Paper: {_markdown(c.theirs)}."
            for c in tested
        )
    else:
        counts = Counter(claim.verdict for claim in tested)
        words = f"Of {len(tested)} claims tested, {counts['reproduced']} reproduced"
        words += f" and {counts['inconclusive']} inconclusive." if counts["inconclusive"] else "."
        if failed := [f'"{_gist(claim)}"' for claim in tested if claim.verdict == "not reproduced"]:
            words += f" **Not reproduced:** {'; '.join(failed)}."
    return f"- **{_markdown(topic)}.** {words}"


def _gist(claim: Claim) -> str:
    """Without its rule, or the table or figure that it is from."""
    words = re.sub(r"^(Table|Figure) \d+: | \(rule: .*", "", claim.claim)
    return _markdown(words[:1].upper() + words[1:])


def _age(record: Record) -> str:
    return "" if record.basis == basis() else "Made with an earlier version or earlier presets"


def _is_evidence(page: Path) -> bool:
    """A notebook may have a table or a page of its own under the same name."""
    if not page.is_file():
        return False
    blocks = checked_file(page).read_text("utf-8", errors="replace").strip().split("\n\n")
    return len(blocks) == 3 and blocks[0].startswith(_EVIDENCE_HEADING) and blocks[2].startswith("|")


def _read_claims(folder: Path) -> list[Claim]:
    path = folder / _CLAIMS
    try:
        return _CLAIM_LIST.validate_json(path.read_bytes()) if path.exists() else []
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it and run the experiment again.") from None


def _section(place: Path, record: Record, part: _Part, claims: list[Claim]) -> list[str]:
    """The first two exhibits, which give the result, then the claims, and then the rest."""
    unlisted = {
        name: "" for name in record.files if name.endswith((".png", ".gif")) and name not in part.shows
    }
    exhibits = [
        _exhibit(place / name, caption)
        for name, caption in {**part.shows, **unlisted}.items()
        if name in record.files
    ]
    verdicts = []
    for paper in dict.fromkeys(claim.paper for claim in claims):
        rows = [(c.claim, c.theirs, c.ours, c.verdict) for c in claims if c.paper == paper]
        table = pd.DataFrame(rows, columns=["Claim", "Paper", "Ours", "Verdict"])
        verdicts += [f"The claims of {_markdown(paper)}:", _markdown_table(table)]
    has_evidence = _EVIDENCE in record.files and _is_evidence(place / _EVIDENCE)
    evidence = [checked_file(place / _EVIDENCE).read_text("utf-8").strip()] if has_evidence else []
    blocks = [*exhibits[:2], *verdicts, *exhibits[2:], *evidence]
    return [f"## {part.title}", *blocks] if blocks else []


def _exhibit(path: Path, caption: str) -> str:
    """A notebook that the outline does not know has its file names for captions."""
    is_table = path.suffix == ".md"
    shown = (
        checked_file(path).read_text("utf-8").strip()
        if is_table
        else f"!{_link(path.parent.name, path.name)}"
    )
    return f"{shown}\n\n*{caption or _markdown(path.stem)}*"


def _files(name: str, record: Record) -> str:
    links = ", ".join(_link(name, file) for file in [*record.files, RECORD] if file != _CLAIMS)
    machine = f"{record.hardware.get('cores')} cores of {_markdown(record.hardware.get('cpu'))}"
    return (
        f"- **{_markdown(name)}** (its last run took {record.seconds:,.0f} s on {machine}, apart from work "
        f"that was already stored): {links}"
    )


def _link(folder: str, file: str) -> str:
    return f"[{_markdown(file)}]({quote(f'{folder}/{file}')})"


def _write_table(table: pd.DataFrame, out: str | Path, name: str, opening: str = "") -> None:
    is_row_count = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    flat = table if is_row_count else table.reset_index()
    _write(Path(out, f"{name}.md"), opening + _markdown_table(flat) + "\n")
    text = flat.map(_defused).rename(columns=_defused)
    _write(Path(out, f"{name}.csv"), text.to_csv(index=False, lineterminator="\n"))


def _markdown_table(table: pd.DataFrame) -> str:
    text = table.map(_markdown).set_axis([_markdown(column) for column in table.columns], axis="columns")
    # Left to itself, tabulate would turn the text "007" into 7.
    return text.to_markdown(index=False, disable_numparse=not text.empty)


def _markdown(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    if pd.api.types.is_float(value):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    # An underscore inside a word is not emphasis, so column names stay readable.
    return re.sub(r"[\\`*|<\[\]~$&]|\b_|_\b", r"\\\g<0>", " ".join(str(value).split()))


def _defused(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _restored(value: Any) -> Any:
    return value.removeprefix("'") if isinstance(value, str) and _FORMULA.match(value) else value


def _write(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
