"""One install goes from absent to healthy to broken, and doctor, status and the PodGate say so at each stage.

The tests share a control plane of their own, and run in order.
"""

import base64
import json
import signal
import sys
import time

import pytest

from podgate import manifests
from podgate.api import names
from podgate.certs import issue
from podgate.cli.doctor import command as doctor
from podgate.kube import resources
from podgate.kube.client import Patch
from podgate.sandbox import processes
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import Tenant, cli, condition
from tests.cluster.remote.targets import kubeconfig, token_of
from tests.monitoring import Scrape


@pytest.fixture(scope="module")
async def own():
    async with ControlPlane(scheduler=False, controller_manager=False) as plane:
        yield plane


async def finds(client, **expected):
    """Wait until exactly these checks fail, each with all of its phrases."""

    async def check():
        found = {name: str(findings) for name, findings in (await doctor.examine(client)).items() if findings}
        assert found.keys() == expected.keys(), str(found)
        assert not [phrase for name in found for phrase in expected[name] if phrase not in found[name]], str(found)
        return True

    await eventually(check)


async def degraded(client, reason):
    async def check():
        found = condition((await client.get(resources.PODGATES, names.PODGATE))["status"], "Degraded")
        assert found["status"] == "True" and reason in f"{found['reason']}: {found['message']}", found
        return found["message"]

    return await eventually(check)


def start(plane, name, *arguments):
    command = [sys.executable, "-m", "podgate", *map(str, arguments)]
    return processes.Server(name, command, plane.directory / f"{name}.log")


async def test_an_install_whose_pods_never_start(own):
    result = await cli(own.kubeconfig, "doctor", "-o", "json", check=False)
    assert result.returncode == 1
    assert "not installed" in json.loads(result.stdout)["findings"][0]["problem"]

    objects = manifests.load("example.com/typo")
    await own.kubectl("apply", "-f", "-", stdin=manifests.dump(objects))
    template = next(body for body in objects if body["kind"] == "Deployment")["spec"]["template"]
    metadata = builders.metadata("p", names.NAMESPACE, template["metadata"]["labels"])
    await own.client.create(resources.PODS, {"metadata": metadata, "spec": template["spec"]})
    stuck = {"name": "webhook", "image": "example.com/typo", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    status = {"status": {"containerStatuses": [stuck]}}
    await own.client.patch(resources.PODS, "p", status, names.NAMESPACE, subresource="status")
    await finds(
        own.client,
        deployments=["podgate-webhook cannot pull the image example.com/typo", "podgate-controller has 0 of"],
        leader=["no controller has taken the Lease"],
        certificate=["podgate-tls is missing"],
        webhook=["no rules"],
        namespaces=["kubectl label namespace NAMESPACE podgate.dev/enabled=true"],
    )


async def test_a_healthy_install_and_quotas_that_do_not_work(own):
    client = own.client
    async with Instance(own.kubeconfig, own.directory, "--log-format=json") as instance:
        metadata = builders.metadata("team", labels={names.ENABLED_LABEL: "true"})
        await client.create(resources.NAMESPACES, {"metadata": metadata})
        await Tenant(own, "team").quota(hard={"pods": 1})
        assert (await cli(own.kubeconfig, "doctor")).stdout.endswith("All is well.\n")
        await own.kubectl("create", "rolebinding", "ana", "--clusterrole=cluster-admin", "--user=ana", "-n", "team")
        warned = (await cli(own.kubeconfig, "doctor")).stdout
        assert "daemonSets.hold" in warned and warned.endswith("No problem, and 1 warning.\n")
        await client.delete(resources.ROLE_BINDINGS, "ana", "team")

        await Tenant(own, "default").quota(hard={"pods": 1})
        native = {"metadata": builders.metadata("old", "team"), "spec": {"hard": {"pods": "1"}}}
        await client.create(resources.RESOURCE_QUOTAS, native)
        await finds(client, quotas=["label namespace default", "ResourceQuota team/old caps", "or delete it"])
        for namespace in ("team", "default"):
            await client.delete(resources.POD_QUOTAS, "quota", namespace)
    records = [json.loads(line) for line in instance.log.read_text().splitlines()]
    assert any(record["level"] == "info" and "leading as" in record["message"] for record in records)


async def test_a_controller_without_a_webhook_then_without_a_watch_then_dead(own):
    client, port, account = own.client, processes.free_ports(2).start, own.directory / "account"
    token = await token_of(own, names.NAMESPACE, names.SERVICE_ACCOUNT)
    account.write_text(kubeconfig(own, client.credentials.server, token))
    watch = start(own, "watch", "status", "--watch", "--kubeconfig", own.kubeconfig)
    controller = start(own, "controller", "controller", "--port", port, "--lease-seconds=6", "--kubeconfig", account)

    async def watch_shows(phrase):
        async def check():
            return phrase in (own.directory / "watch.log").read_text()

        await eventually(check)

    async def metrics_say_so():
        return (await Scrape.of(port)).value("podgate_degraded", reason="WebhookUnreachable")

    try:
        message = await degraded(client, "WebhookUnreachable")
        assert "are refused" in message and "connection refused" in message
        await eventually(metrics_say_so)
        await finds(client, webhook=["connection refused", "start the webhook"])
        await watch_shows("is not Available, and Degraded: the webhook does not answer")

        # A watch is authorized only when it starts, and a change to a CRD's schema ends those of its kind.
        rules = (await client.get(resources.CLUSTER_ROLES, "podgate"))["rules"]
        fewer = [rule | {"resources": [each for each in rule["resources"] if each != "usagerules"]} for rule in rules]
        await client.patch(resources.CLUSTER_ROLES, "podgate", {"rules": [rule for rule in fewer if rule["resources"]]})
        field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/replace"
        await client.patch(resources.CRDS, "usagerules.podgate.dev", [{"op": "remove", "path": field}], kind=Patch.JSON)
        await degraded(client, "no pod is released while the controller cannot watch usagerules")

        controller.kill()
        await watch_shows("ran out at")
        watch.send_signal(signal.SIGINT)
        assert await watch.wait() == 0
    finally:
        controller.kill()
        watch.kill()


async def test_what_breaks_while_nothing_runs(own):
    client, long_ago = own.client, time.time() - 2 * issue.CERTIFICATE_LIFETIME
    expired = issue.issue(issue.new_authority("other", long_ago), "podgate", long_ago)
    data = {"tls.crt": base64.b64encode(expired.certificate_pem).decode()}
    await client.patch(resources.SECRETS, names.TLS_SECRET, {"data": data}, names.NAMESPACE)
    await client.create(resources.TARGET_CLUSTERS, builders.target_cluster("eu", kubeconfigSecretRef={"name": "eu"}))
    await client.delete(resources.CLUSTER_ROLE_BINDINGS, "podgate-remote")
    await client.delete(resources.POLICY_BINDINGS, "podgate-quotas")
    await client.delete(resources.VALIDATING_WEBHOOKS, names.WEBHOOK_CONFIGURATION)
    await client.delete(resources.CRDS, "podbindings.podgate.dev")
    await finds(
        client,
        manifests=[
            "podbindings.podgate.dev is missing",
            "spec.properties.replace differs",
            "ValidatingAdmissionPolicyBinding podgate-quotas is missing",
            "ValidatingWebhookConfiguration podgate is missing",
        ],
        rights=["watch usagerules"],
        leader=["ran out"],
        certificate=["expired at", "a caBundle of MutatingWebhookConfiguration"],
        webhook=["cannot call"],
        clusters=["TargetCluster eu is remote", "--remote"],
    )
