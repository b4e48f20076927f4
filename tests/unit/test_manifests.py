"""The generated CRDs, and the manifests as files."""

from typing import Literal

import pytest
import yaml
from click.testing import CliRunner
from pydantic import ConfigDict, Field

from podgate import manifests
from podgate.api import base, crd, kinds
from podgate.certs import rotate
from podgate.cli.manifests import manifests as command
from podgate.manifests import generate


def of_kind(kind, objects=None):
    return [body for body in objects or manifests.load() if body["kind"] == kind]


def fields(schema, path=""):
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", field
        yield from fields(field, f"{path}.{name}")
    for key in ("items", "additionalProperties"):
        if key in schema:
            yield from fields(schema[key], path)


def test_the_crds_are_not_stale():
    stored = {path.name: path.read_text() for path in generate.DIRECTORY.glob("*.yaml")}
    assert stored == generate.files(), "run python -m podgate.manifests.generate"


def test_the_api_reference_is_not_stale():
    assert generate.REFERENCE.read_text() == generate.api_reference(), "run make generate"


def test_the_api_reference_has_every_field_and_each_shared_type_once():
    text = generate.api_reference()
    for kind in kinds.KINDS:
        for part, model in (("spec", kind.spec), ("status", kind.status)):
            for path, _ in fields(crd.schema(model), part):
                assert f"{path.rpartition('.')[2]}` |" in text, path
    assert text.count("maxSkew` |") == text.count("tolerationSeconds` |") == 1


def test_every_crd_is_installed():
    assert of_kind("CustomResourceDefinition") == [crd.crd(kind) for kind in kinds.KINDS]


@pytest.mark.parametrize("kind", kinds.KINDS, ids=lambda kind: kind.name)
def test_every_field_has_a_description(kind):
    root = crd.crd(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    # Kubernetes describes metadata itself, and refuses a CRD that does.
    assert [path for path, field in fields(root) if not field.get("description")] == [".metadata"]


class Inner(base.Model):
    """The type's words."""

    model_config = ConfigDict(json_schema_extra=base.rules(("inner", "of the type")))
    title: Literal["only"] | None = None
    size: int = Field(1, gt=0)


class Outer(base.Model):
    part: Inner | None = Field(Inner(), json_schema_extra=base.rules(("outer", "of the field")))
    """The field's
    words."""


def test_a_type_is_inlined_with_its_own_rules_and_its_fields():
    assert crd.schema(Outer)["properties"]["part"] == {
        "description": "The field's words.",
        "type": "object",
        "default": {"size": 1},
        "properties": {
            "title": {"type": "string", "enum": ["only"]},
            "size": {"type": "integer", "default": 1, "minimum": 0, "exclusiveMinimum": True},
        },
        **base.rules(("inner", "of the type"), ("outer", "of the field")),
    }


def test_a_union_is_refused():
    class Either(base.Model):
        value: int | list[int]

    with pytest.raises(TypeError, match="cannot hold the union"):
        crd.schema(Either)


def test_the_command_prints_everything_with_the_image_given():
    result = CliRunner().invoke(command, ["--image", "example.com/podgate:v1"])
    printed = list(yaml.safe_load_all(result.stdout))
    pods = [body["spec"]["template"]["spec"] for body in of_kind("Deployment", printed)]
    assert [pod["containers"][0]["image"] for pod in pods] == ["example.com/podgate:v1"] * 2
    assert printed == manifests.load("example.com/podgate:v1")


@pytest.mark.parametrize("image", ["", "two words"])
def test_the_command_refuses_what_is_no_image(image):
    result = CliRunner().invoke(command, ["--image", image])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "is not an image" in result.stderr


def test_the_webhooks_call_services_that_the_certificate_names():
    def hosts(services):
        return {f"{service['name']}.{service['namespace']}.svc" for service in services}

    called = hosts(hook["clientConfig"]["service"] for body in manifests.load() for hook in body.get("webhooks", ()))
    assert called == hosts(service["metadata"] for service in of_kind("Service"))
    assert called <= set(rotate.SERVICE_HOSTS)
