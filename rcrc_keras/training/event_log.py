"""A run's history as TensorBoard events."""

import io
import math
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rcrc_keras.errors import InputError

EVENTS = "events.out.tfevents.rcrc"
TAGS = {
    "best": "score/best",
    "mean": "score/mean",
    "worst": "score/worst",
    "validation": "score/validation",
    "sigma": "search/sigma",
    "frames": "search/frames",
}


def check_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise InputError("TensorBoard logs need the package tensorboard: run `pip install tensorboard`.")


class EventLog:
    """One file whose bytes depend on the history alone, so a resumed run neither repeats nor skips a step.

    TensorBoard's own writer would load TensorFlow, and start another file at each resume.
    """

    def __init__(self, folder: Path) -> None:
        check_tensorboard()
        self._path = folder / EVENTS

    def catch_up(self, history: Iterable[Mapping[Any, float]]) -> None:
        """Appends where it can, because a running TensorBoard keeps its place in the file."""
        whole = b"".join(map(_record, history))
        is_plain = self._path.is_file() and not self._path.is_symlink()
        written = self._path.read_bytes() if is_plain and self._path.stat().st_size <= len(whole) else b""
        if not (written and whole.startswith(written)):
            self._path.unlink(missing_ok=True)
            written = b""
        self._append(whole[len(written) :])

    def add(self, row: Mapping[Any, float]) -> None:
        self._append(_record(row))

    def _append(self, records: bytes) -> None:
        if records:
            with self._path.open("ab") as file:
                file.write(records)


def _record(row: Mapping[Any, float]) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    event = Event(step=int(row["generation"]), wall_time=row["seconds"])
    for column, tag in TAGS.items():
        if not math.isnan(row.get(column, math.nan)):
            event.summary.value.add(tag=tag, simple_value=row[column])
    with io.BytesIO() as buffer:
        RecordWriter(buffer).write(event.SerializeToString())
        return buffer.getvalue()
