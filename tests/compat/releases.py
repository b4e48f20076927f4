"""The releases that today's code must stay compatible with, each installed from git history in its own environment.

`python -m tests.compat.releases` installs them ahead of a test run, which would hide the progress.
"""

import fcntl
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".compat"


class InstallError(Exception):
    pass


@dataclass(frozen=True)
class Release:
    commit: str

    @property
    def name(self):
        return self.commit[:7]

    @property
    def directory(self):
        return CACHE / f"{self.name}-{sys.implementation.cache_tag}"

    @property
    def source(self):
        """Its repository's files."""
        return self.directory / "source"

    @property
    def python(self):
        """The command of its Python. With -I, neither PYTHONPATH nor the working directory leads to today's code."""
        return [str(self.directory / "venv/bin/python"), "-I"]

    def install(self):
        """Install it with the dependencies that it pinned, unless that has been done."""
        CACHE.mkdir(exist_ok=True)
        with (CACHE / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (done := self.directory / "installed").exists():
                return
            self._require_history()
            print(f"Installing release {self.name} in {self.directory}", flush=True)
            shutil.rmtree(self.directory, ignore_errors=True)
            self.source.mkdir(parents=True)
            archive = self.directory / "source.tar"
            self._run("git", "-C", ROOT, "archive", "--output", archive, self.commit)
            self._run("tar", "-xf", archive, "-C", self.source)
            self._run(sys.executable, "-m", "venv", self.directory / "venv")
            pip = [*self.python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
            self._run(*pip, "-c", self.source / "constraints.txt", self.source)
            done.touch()

    def _require_history(self):
        if subprocess.run(["git", "-C", ROOT, "cat-file", "-e", self.commit], capture_output=True).returncode:
            raise InstallError(
                f"release {self.name} is not in this checkout's git history; "
                "run `git fetch --unshallow`, or use a full clone"
            )

    def _run(self, *command):
        if subprocess.run(command).returncode:
            raise InstallError(f"cannot install release {self.name}: `{' '.join(map(str, command))}` failed")


RELEASES = [Release("2b9257919261846878cd9c0e800b865507d0ce79")]

if __name__ == "__main__":
    try:
        for release in RELEASES:
            release.install()
    except InstallError as error:
        sys.exit(f"Error: {error}")
