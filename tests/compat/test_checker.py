"""The surface checker notices each kind of loss, and lets additions pass."""

import sys

import click
import pytest
import yaml

from tests.compat import releases, surface

MODULE = """
import dataclasses, enum, typing
import prometheus_client

LABEL = "toy.dev/label"
LIMIT: int = 5
CALLS = prometheus_client.Counter("calls", "", ["path"], registry=None)

def fit(pod, quota=None, *, strict=False): ...

class Reason(enum.StrEnum):
    FULL = "Full"

class Ref(typing.NamedTuple):
    name: str

@dataclasses.dataclass
class Wait:
    since: int = dataclasses.field(init=False)

class Error(Exception): ...
class Missing(Error): ...

class _Base:
    def __len__(self): ...

class Queue(_Base):
    def __init__(self):
        self.lanes = []
    async def pop(self): ...
    @property
    def size(self): ...
"""

PYTHON_EDITS = [
    ("LIMIT: int", "_LIMIT: int", "LIMIT is gone"),
    ("toy.dev/label", "toy.dev/tag", "LABEL has lost the value 'toy.dev/label'"),
    ('"calls"', '"requests"', "CALLS has lost the counter calls"),
    ('["path"]', '["route"]', "CALLS has lost the label path"),
    ("def fit", "def fits", "fit is gone"),
    ("pod, quota=None", "pod, node=None, quota=None", "fit has lost the argument quota in place 1"),
    ("strict=False", "exact=False", "fit has lost the keyword strict"),
    ("quota=None", "quota", "fit now needs quota"),
    ("FULL =", "OVER =", "Reason.FULL is gone"),
    ('"Full"', '"Over"', "Reason.FULL has lost the value 'Full'"),
    ("name: str", "title: str", "Ref.name is gone"),
    ("since: int", "start: int", "Wait.since is gone"),
    ("Missing(Error)", "Missing(Exception)", "Missing has lost the base toy.api.names:Error"),
    ("Queue(_Base)", "Queue", "Queue.__len__ is gone"),
    ("self.lanes", "self._lanes", "Queue.lanes is gone"),
    ("async def pop", "def pop", "Queue.pop has lost an awaited result"),
    ("    @property\n", "", "Queue.size has lost its use without a call"),
]


@pytest.fixture
def python_losses(tmp_path, monkeypatch):
    """Compares a package that holds MODULE with one that holds another text."""

    def describe(version, text, names=None):
        (folder := tmp_path / version / "toy/api").mkdir(parents=True)
        (folder.parent / "__init__.py").write_text("pass")
        (folder / "__init__.py").write_text("pass")
        (folder / "names.py").write_text(text)
        monkeypatch.syspath_prepend(tmp_path / version)
        try:
            return surface.python(names or surface.public_names("toy"))
        finally:
            for name in ("toy", "toy.api", "toy.api.names"):
                del sys.modules[name]

    old = describe("old", MODULE)
    return lambda text: list(surface.losses(old, describe("new", text, old)))


@pytest.mark.parametrize(("before", "after", "loss"), PYTHON_EDITS, ids=[edit[2] for edit in PYTHON_EDITS])
def test_a_loss_in_python(python_losses, before, after, loss):
    assert f"toy.api.names:{loss}" in python_losses(MODULE.replace(before, after))


def test_additions_aliases_and_private_changes_are_no_loss(python_losses):
    text = MODULE.replace("fit(pod, quota=None,", "fit(pod=None, quota=None, node=None,").replace("= 5", "= 6")
    assert python_losses(text.replace("_Base", "_Sized").replace("Error", "Fault") + "Error = Fault") == []


def test_a_loss_in_the_commands():
    def describe(*parameters, name="why"):
        return surface.commands(click.Group(commands=[click.Command(name, params=list(parameters))]), "toy")

    pod, output = click.Argument(["pod"], required=False), click.Option(["-o"], type=click.Choice(["text", "json"]))
    old = describe(pod, output)
    assert list(surface.losses(old, describe(pod, output, click.Option(["--all"])))) == []
    assert list(surface.losses(old, describe(pod, output, name="explain"))) == ["toy why is gone", "toy why -o is gone"]
    assert list(surface.losses(old, describe(output))) == ["toy why has lost argument 1"]
    assert list(
        surface.losses(old, describe(pod, click.Option(["-o"], type=click.Choice(["text"]), required=True)))
    ) == [
        "toy why now needs -o",
        "toy why -o has lost the choice json",
    ]


CRD = """
kind: CustomResourceDefinition
metadata: {name: toys.toy.dev}
spec:
  scope: Cluster
  names: {kind: Toy, singular: toy, shortNames: [ty]}
  versions:
    - name: v1
      served: true
      schema:
        openAPIV3Schema:
          required: []
          properties:
            mode: {type: string, enum: [Fast, Slow], default: Fast}
            parts: {items: {additionalProperties: {properties: {size: {type: integer}}}}}
"""

CRD_EDITS = [
    ("[ty]", "[]", "v1/Toy resource has lost the name ty"),
    ("served: true", "served: false", "v1/Toy is gone"),
    ("required: []", "required: [mode]", "v1/Toy now needs mode"),
    (", Slow", "", "v1/Toy.mode has lost the value Slow"),
    ("default: Fast", "default: Slow", "v1/Toy.mode has lost the default Fast"),
    ("size", "length", "v1/Toy.parts[].*.size is gone"),
    ("integer", "string", "v1/Toy.parts[].*.size has lost the type integer"),
]


@pytest.mark.parametrize(("before", "after", "loss"), CRD_EDITS, ids=[edit[2] for edit in CRD_EDITS])
def test_a_loss_in_a_crd(before, after, loss):
    old, new = (surface.manifests([yaml.safe_load(text)]) for text in (CRD, CRD.replace(before, after)))
    assert loss in surface.losses(old, new)


def test_a_release_that_the_history_lacks_says_how_to_get_it():
    with pytest.raises(releases.InstallError, match="git fetch --unshallow"):
        releases.Release("f" * 40).install()
