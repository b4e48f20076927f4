"""Rules, guests and launcher pods, for the tests of UsageRule with and without a cluster."""

from pathlib import Path

import yaml

from podgate.api import names
from tests import builders

ROOT = Path(__file__).parent.parent
GUIDE = (ROOT / "docs/usage-rules.md").read_text()
VMI = {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance"}
VIRT_CONTROLLER = "system:serviceaccount:kubevirt:kubevirt-controller"


def example(name):
    return list(yaml.safe_load_all((ROOT / "examples/kubevirt" / f"{name}.yaml").read_text()))


def usage_rule(name="rule", **spec):
    return {"apiVersion": names.API_VERSION, "kind": "UsageRule", "metadata": {"name": name}, "spec": spec}


def launcher(name, owner, **fields):
    defaults = {"cpu": "100m", "memory": "64Mi", "labels": {"kubevirt.io": "virt-launcher"}}
    pod = builders.pod(name, namespace=owner["metadata"]["namespace"], **(defaults | fields))
    reference = {key: owner[key] for key in VMI} | {key: owner["metadata"][key] for key in ("name", "uid")}
    pod["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    return pod
