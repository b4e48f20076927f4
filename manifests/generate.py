"""Writes crds/*.yaml and docs/api.md from the types in podgate.api. Run `make generate` after changing one."""

from pathlib import Path

from podgate import manifests
from podgate.api import crd, kinds
from podgate.manifests import reference

DIRECTORY = Path(__file__).resolve().parent / "crds"
REFERENCE = DIRECTORY.parents[1] / "docs" / "api.md"
_HEADER = "# Generated from podgate/api by `python -m podgate.manifests.generate`. Do not edit.\n"


def files() -> dict[str, str]:
    """What the directory should hold, by file name."""
    return {f"{kind.plural}.yaml": _HEADER + manifests.dump([crd.crd(kind)]) for kind in kinds.KINDS}


def api_reference() -> str:
    return reference.render([crd.crd(kind) for kind in kinds.KINDS])


def main() -> None:
    for name, text in files().items():
        (DIRECTORY / name).write_text(text, encoding="utf-8")
    REFERENCE.write_text(api_reference(), encoding="utf-8")


if __name__ == "__main__":
    main()
