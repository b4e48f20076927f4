"""The generated CRDs, and the manifests as files."""

from typing import Literal

import pytest
import yaml
from click.testing import CliRunner
from pydantic import ConfigDict, Field

from podgate import manifests
from podgate.api import base, crd, kinds
from podgate.certs import rotate
from podgate.cli import run as serve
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


def printed_pods(*flags):
    result = CliRunner().invoke(command, flags)
    assert result.exit_code == 0, result.output
    deployments = of_kind("Deployment", list(yaml.safe_load_all(result.stdout)))
    return [body["spec"]["template"]["spec"] for body in deployments]


# The flags; then the HTTPS port, the port for logs, and the lowest port that each of the two pods is allowed to bind.
PORTS = {
    "the defaults": ([], 8443, 10250, [None, None]),
    "another port": (["--port=9443"], 9443, 10250, [None, None]),
    "the logs make way for the webhooks": (["--port=10250"], 10250, 443, [None, "443"]),
    "the logs make way for the health port": (["--port=10249"], 10249, 443, [None, "443"]),
    "a privileged port": (["--port=443"], 443, 10250, ["443", "443"]),
    "both": (["--port=10250", "--logs-port=10260"], 10250, 10260, [None, None]),
    "only the logs": (["--logs-port=1024"], 8443, 1024, [None, None]),
}


@pytest.mark.parametrize(("flags", "port", "logs", "lowest"), PORTS.values(), ids=PORTS)
def test_the_pods_listen_on_the_ports_that_they_declare(flags, port, logs, lowest):
    pods = printed_pods(*flags)
    webhook, controller = (pod["containers"][0] for pod in pods)
    for container, more in ((webhook, {}), (controller, {"logs": logs})):
        name, *arguments = container["args"]
        given = getattr(serve, name).make_context(name, arguments).params
        assert (given["port"], given.get("logs_port")) == (port, more.get("logs"))
        declared = {each["name"]: each["containerPort"] for each in container["ports"]}
        assert declared == {"https": port, "http": port + 1, **more}
    assert [pod["securityContext"].get("sysctls", [{}])[0].get("value") for pod in pods] == lowest


@pytest.mark.parametrize("name", ["manifests", "controller", "run"])
@pytest.mark.parametrize("logs", ["10250", "10251"])
def test_a_port_for_logs_that_is_in_use_is_refused(name, logs, tmp_path):
    nowhere = {"KUBECONFIG": str(tmp_path / "absent")}
    result = CliRunner().invoke(getattr(serve, name, command), ["--logs-port", logs, "--port=10250"], env=nowhere)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--logs-port" in result.stderr and "10250 and 10251" in result.stderr


def test_no_pod_asks_for_a_uid_or_a_gid():
    """OpenShift gives each namespace a range of its own, and refuses a pod that asks for an ID outside it."""
    for pod in printed_pods():
        assert pod["securityContext"]["runAsNonRoot"]
        asked = {key for each in (pod, *pod["containers"]) for key in each["securityContext"]}
        assert not asked & {"runAsUser", "runAsGroup", "fsGroup", "supplementalGroups", "seLinuxOptions"}


def test_aks_is_told_to_leave_the_resize_webhook_alone():
    (configuration,) = of_kind("ValidatingWebhookConfiguration")
    assert configuration["metadata"].get("annotations") == {"admissions.enforcer/disabled": "true"}


def test_the_base_and_the_remote_manifests_keep_remote_pods_by_the_same_policy():
    policies = [body for body in manifests.load(remote=True) if "paramKind" in body.get("spec", ())]
    base, remote = (body["spec"] for body in policies)
    assert base == remote
