import pytest

from podgate.api import names
from podgate.api.gate import PodGateSpec
from podgate.core import classes
from podgate.webhook import mutate, restore
from tests.builders import pod
from tests.scheduling import DEFAULT_TOLERATIONS, SPOT, asking, gates

UNLIMITED = [{key: each[key] for key in ("key", "operator", "effect")} for each in DEFAULT_TOLERATIONS]


def source():
    body = pod(
        labels={names.CLUSTER_LABEL: "east"},
        annotations={**asking(""), names.ATTEMPTS_ANNOTATION: "{}"},
        nodeName=names.virtual_node("east"),
        nodeSelector={"disk": "ssd", names.VIRTUAL_NODE_LABEL: "east"},
        tolerations=[SPOT, *UNLIMITED],
    )
    body["metadata"]["finalizers"] = ["example.com/keep", names.FINALIZER]
    return body


@pytest.mark.parametrize(
    ("username", "groups", "believed"),
    [
        ("system:serviceaccount:podgate-remote:hub", ["system:serviceaccounts:podgate-remote"], True),
        ("admin", ["system:masters"], True),
        ("hub", [], True),
        ("system:serviceaccount:team:hub", ["system:serviceaccounts:team"], False),
        ("ada", ["system:authenticated"], False),
    ],
)
def test_only_a_delegators_pod_escapes_the_placement_of_its_namespace(username, groups, believed):
    catalog = classes.Catalog()
    catalog.set("eu", {"spec": {"pod": {"nodeSelector": {"pool": "a"}}, "cluster": {"nodeSelector": {"in": "eu"}}}})
    settings = mutate.Settings(PodGateSpec(delegators=["hub"]), {}, catalog, {names.CLASS_LABEL: "eu"})
    body = pod(labels={names.ORIGIN_LABEL: "o"}, annotations={names.SOURCE_ANNOTATION: "team/p"})
    result = mutate.mutate(body, mutate.Requester(username, groups), settings)
    assert gates(result.pod) == ([names.QUOTA_GATE] if believed else list(names.GATES))
    assert result.pod["spec"]["nodeSelector"] == {"pool": "a"}
    assert (names.ORIGIN_LABEL in result.pod["metadata"]["labels"]) == believed
    assert ["delegators" in warning for warning in result.warnings] == ([] if believed else [True])


def test_a_saved_source_starts_afresh():
    result = mutate.mutate(source(), mutate.Requester("ada"), mutate.Settings())
    spec, metadata = result.pod["spec"], result.pod["metadata"]
    assert (spec["nodeSelector"], spec["tolerations"]) == ({"disk": "ssd"}, [SPOT])
    assert not spec.keys() & {"nodeName", "affinity"}
    assert metadata["finalizers"] == ["example.com/keep"]
    assert names.ATTEMPTS_ANNOTATION not in metadata["annotations"]
    assert not result.warnings


def test_a_manifest_that_replaces_a_source_leaves_it_a_source():
    sent = pod(annotations=asking(""), nodeSelector={"disk": "ssd"}, tolerations=[SPOT, *DEFAULT_TOLERATIONS])
    result = restore.restore(source(), sent).pod
    assert result["metadata"]["finalizers"] == [names.FINALIZER]
    assert all(result["spec"][field] == source()["spec"][field] for field in ("nodeSelector", "tolerations"))
