"""Writes crds/*.yaml from the types in podgate.api. Run `python -m podgate.manifests.generate` after changing one."""

from pathlib import Path

from podgate import manifests
from podgate.api import crd, kinds

DIRECTORY = Path(__file__).parent / "crds"
_HEADER = "# Generated from podgate/api by `python -m podgate.manifests.generate`. Do not edit.\n"


def files() -> dict[str, str]:
    """What the directory should hold, by file name."""
    return {f"{kind.plural}.yaml": _HEADER + manifests.dump([crd.crd(kind)]) for kind in kinds.KINDS}


def main() -> None:
    for name, text in files().items():
        (DIRECTORY / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
