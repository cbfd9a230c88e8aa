"""A program that waits for its parent to end, then removes the Doom engines that ran in the given folder.

An engine outlives a parent that is killed, as workers are, and so does its shared memory.
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil


def clear(folder: Path) -> None:
    for process in psutil.process_iter():
        with suppress(psutil.Error, ValueError):
            if Path(process.cwd()).parent == folder:
                arguments = process.cmdline()
                instance = arguments[arguments.index("+viz_instance_id") + 1]
                process.kill()
                for memory in Path("/dev/shm").glob(f"ViZDoom*{instance}"):
                    memory.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()  # returns when the parent's end of the pipe closes
    clear(Path(sys.argv[1]).resolve())
