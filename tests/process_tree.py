"""Finds the processes of one sandbox, to show that none is left."""

import contextlib
from collections import namedtuple
from pathlib import Path

Process = namedtuple("Process", "pid parent program command")


def mentioning(path):
    """Return the program, by pid, of every living process whose command line holds `path`."""
    return {process.pid: process.program for process in _living() if str(path) in process.command}


def children(parent):
    return {process.pid: process.program for process in _living() if process.parent == parent}


def living(pids):
    return {process.pid: process.program for process in _living() if process.pid in pids}


def _living():
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It has just ended.
            if command := (entry / "cmdline").read_text(errors="replace"):  # A zombie has none.
                parent = int((entry / "stat").read_text(errors="replace").rpartition(")")[2].split()[1])
                yield Process(int(entry.name), parent, Path(command.split("\0")[0]).name, command)
