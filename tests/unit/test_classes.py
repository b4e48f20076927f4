"""A class from the webhook's merge to the controller's check."""

import copy
import itertools
import random

import jsonpatch
import pytest

from podgate.api import names
from podgate.api.gate import PodGateSpec
from podgate.controller.placement.classes import Classes
from podgate.core import classes, constraints, nodes, owners
from podgate.webhook import admiralty, mutate, restore, review
from tests.builders import pod
from tests.scheduling import REQUIRED, SELECTS_CLUSTERS, SPOT, SPREAD, asking, gates, preferred, required, term

APART = {"labelSelector": {}, "topologyKey": "zone"}
RICH = {
    "pod": {
        "labels": {"billing": "eu"},
        "annotations": {"example.com/note": ""},
        "nodeSelector": {"disk": "ssd"},
        "affinity": required(term(zone="a"), term(zone="b")) | {"podAntiAffinity": {REQUIRED: [APART]}},
        "tolerations": [SPOT],
        "topologySpreadConstraints": [SPREAD],
    },
    "cluster": {"nodeSelector": {"region": "eu"}, "strategy": "Pack"},
}


def of(name):
    return {names.CLASS_LABEL: name}


def catalog(**specs):
    result = Classes()
    for name, spec in specs.items():
        result.set(name, {"spec": spec})
    return result


def admit(body, known, namespace=None, user="ada", **gate):
    """Mutate, and check that the patch leads to the result and that a second call changes nothing."""
    settings = mutate.Settings(PodGateSpec(**gate), catalog=known, namespace_labels=namespace or {})
    before = copy.deepcopy(body)
    result = mutate.mutate(body, mutate.Requester(user), settings)
    assert body == before
    assert jsonpatch.apply_patch(body, review.diff(body, result.pod)) == result.pod
    assert mutate.mutate(result.pod, mutate.Requester(user), settings).pod == result.pod
    return result


def record(body):
    return constraints.recorded(body["metadata"].get("annotations", {}))


def problem(body, known, namespace=None, labels=None):
    return known.problem(
        record(body), body["metadata"].get("labels", {}) if labels is None else labels, namespace or {}
    )


def test_a_pod_gets_all_of_its_class():
    known = catalog(rich=RICH)
    result = admit(pod(annotations=asking("strategy: Spread")), known, of("rich"))
    for name in constraints.FIELDS:
        assert result.pod["spec"][name] == RICH["pod"][name]
    assert result.pod["metadata"]["labels"] == {"billing": "eu"}
    assert result.pod["metadata"]["annotations"]["example.com/note"] == ""
    assert (record(result.pod).sources[-1], record(result.pod).strategy) == (RICH["cluster"], "Pack")
    assert (result.warnings, problem(result.pod, known, of("rich"))) == ((), None)


@pytest.mark.parametrize(("spec", "placed"), [({}, False), ({"pod": {}}, False), ({"cluster": {}}, True)])
def test_only_a_class_with_cluster_asks_for_placement(spec, placed):
    known = catalog(a=spec)
    result = admit(pod(labels=of("a")), known).pod
    assert (names.PLACEMENT_GATE in gates(result), problem(result, known)) == (placed, None)


MANY = [term(rack=str(number)) for number in range(33)]
KNOWN = catalog(
    rich=RICH,
    open={"alternatives": ["rich", "private"]},
    private={"namespaceSelector": {"matchLabels": {"team": "x"}}},
    pinned={"pod": {"nodeName": "n1"}},
    broken={"pod": {"affinity": required({})}},
)


@pytest.mark.parametrize(
    ("name", "default", "fields", "expected"),
    [
        ("rich", "open", {}, None),
        ("rich", "rich", {"nodeSelector": {"disk": "ssd"}, "affinity": required(*MANY[:32])}, None),
        ("pinned", None, {"nodeName": "n1"}, None),
        ("gone", None, {}, "class gone does not exist"),
        ("rich", "gone", {}, "class gone does not exist"),
        ("broken", None, {}, "class broken is not Ready: a required node term is empty"),
        ("open", "rich", {}, "class rich does not list it in spec.alternatives"),
        ("private", "open", {}, "its namespaceSelector does not allow"),
        ("", "private", {}, "its namespaceSelector does not allow"),
        ("pinned", None, {"nodeName": "n2"}, "it sets nodeName to n1, but the pod has 'n2'"),
        ("rich", None, {"nodeSelector": {"disk": "hdd"}}, "the nodeSelector disk to 'ssd', but the pod has 'hdd'"),
        ("rich", None, {"annotations": {"example.com/note": "x"}}, "the annotation example.com/note"),
        ("rich", None, {"topologySpreadConstraints": [SPREAD | {"maxSkew": 9}]}, "it spreads over region"),
        ("rich", None, {"affinity": required(*MANY)}, "multiply out to 66, and the limit is 64"),
    ],
)
def test_the_warning_and_the_wait_give_the_same_reason(name, default, fields, expected):
    namespace = of(default) if default else {}
    result = admit(pod(labels=of(name), **fields), KNOWN, namespace)
    found = problem(result.pod, KNOWN, namespace)
    if expected is None:
        assert (found, result.warnings) == (None, ())
    else:
        assert expected in found
        assert result.warnings == (f"the pod will wait as InvalidConstraints: {found}",)
        assert result.pod["metadata"]["labels"] == of(name)


def test_a_pod_that_missed_its_class_must_be_created_again():
    assert "create the pod again" in problem(admit(pod(labels=of("rich")), catalog()).pod, KNOWN)
    assert "create the pod again" in problem(admit(pod(), KNOWN).pod, KNOWN, of("rich"))


@pytest.mark.parametrize("spec_then", [{}, {**RICH, "cluster": {}}, {"pod": {"labels": {"billing": "us"}}}])
def test_an_edit_of_its_class_does_not_spoil_a_waiting_pod(spec_then):
    assert problem(admit(pod(labels=of("rich")), catalog(rich=spec_then)).pod, KNOWN) is None


def test_relabelling_does_not_escape_the_class():
    body = admit(pod(labels=of("rich")), KNOWN, of("open")).pod
    assert "cannot change to open" in problem(body, KNOWN, of("open"), labels={})
    assert "billing=eu, which the pod has lost" in problem(body, KNOWN, labels=of("rich"))
    assert constraints.resolve(body["metadata"]["annotations"] | asking("")).sources == (RICH["cluster"],)


def test_a_record_that_a_new_pod_brings_is_not_believed():
    real = admit(pod(labels=of("rich")), KNOWN).pod
    claiming = pod(labels=of("rich"), annotations=real["metadata"]["annotations"])
    assert admit(claiming, KNOWN).pod == real
    assert record(admit(claiming, catalog()).pod).applied is None
    assert record(mutate.hold(claiming, mutate.Settings()).pod).applied is None


@pytest.mark.parametrize(
    "applied", ["1", "{}", '{"name": 1}', '{"name": "a", "revision": "1"}', '{"name": "a", "cluster": {"affinity": 1}}']
)
def test_a_damaged_record_is_a_problem(applied):
    assert "create the pod again" in constraints.stored(f'{{"class": {applied}}}').problem


def test_the_class_stays_about_nodes_in_a_copy_whose_spec_selects_clusters():
    own = {"nodeSelector": {"site": "lab"}, "affinity": required(term(tier="a"))}
    first = admit(pod(labels=of("rich"), annotations=SELECTS_CLUSTERS, **own), KNOWN).pod
    saved = copy.deepcopy(first)
    saved["metadata"]["labels"][names.CLUSTER_LABEL] = "eu"
    assert admit(saved, KNOWN).pod == first
    assert (record(first).spec, first["spec"]["nodeSelector"]) == (own, {"disk": "ssd"})


@pytest.mark.parametrize(("name", "expected"), [("rich", []), ("gone", [names.QUOTA_GATE])])
def test_a_daemon_set_s_pod_gets_no_placement(name, expected):
    body = pod()
    body["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "uid": "u", "controller": True}]
    result = admit(body, KNOWN, of(name), user=owners.DAEMON_SET_CONTROLLERS[0]).pod
    assert (gates(result), record(result).sources) == (expected, ())
    assert bool(problem(result, KNOWN, of(name))) == bool(expected) == ("nodeSelector" not in result["spec"])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"topologySpreadConstraints": [SPREAD, SPREAD]}, "share a topologyKey"),
        ({"tolerations": [{"key": "a b"}]}, "not a label key"),
        ({"annotations": {f"a{number}": "x" * 4000 for number in range(9)}}, "over 32768 characters"),
        ({"affinity": {"podAffinity": {REQUIRED: [APART | {"namespaces": ["a.b"]}]}}}, "has no dot"),
        (
            {
                "topologySpreadConstraints": [
                    SPREAD | {"labelSelector": {"matchLabels": {"a": "b"}}, "matchLabelKeys": ["a"]}
                ]
            },
            "leave it out of the labelSelector",
        ),
    ],
)
def test_a_class_that_would_spoil_pods_is_not_ready(settings, expected):
    assert expected in classes.read("a", {"spec": {"pod": settings}}).fault


def places_for(key):
    """Yield specs that have this key, each in another of the places that take one."""
    exists = {"matchExpressions": [{"key": key, "operator": "Exists"}]}
    terms = [{"topologyKey": key}, {"matchLabelKeys": [key]}, {"labelSelector": exists}]
    terms += [{"labelSelector": {"matchLabels": {key: "a"}}}]
    affinities = [*terms, {"mismatchLabelKeys": [key]}, {"namespaceSelector": exists}]
    for part in (
        {"nodeSelector": {key: "a"}},
        {"tolerations": [{"key": key}]},
        {"affinity": required(exists)},
        {"affinity": preferred(**{key: "a"})},
        *({"topologySpreadConstraints": [SPREAD | {"labelSelector": {}} | each]} for each in terms),
        *({"affinity": {"podAffinity": {REQUIRED: [APART | each]}}} for each in affinities),
    ):
        yield from ({"pod": part}, {"cluster": part})
    yield from ({"pod": {"labels": {key: "a"}}}, {"pod": {"annotations": {key: "a"}}}, {"namespaceSelector": exists})


@pytest.mark.parametrize("length", [253, 254])
def test_no_key_has_a_prefix_of_over_253_characters(length):
    for spec in places_for("a" * length + "/b"):
        fault = classes.read("a", {"spec": spec}).fault
        assert fault is None if length == 253 else "253 characters" in fault, spec


def random_constraints(rng):
    def labels():
        return {key: rng.choice("01") for key in rng.sample("abc", rng.randint(1, 2))}

    options = {
        "nodeSelector": labels(),
        "affinity": rng.choice(
            [required(*(term(**labels()) for _ in range(rng.randint(1, 3)))), preferred(**labels())]
        ),
        "tolerations": [{"key": key, "operator": "Exists"} for key in labels()],
        "nodeName": rng.choice(["n0", "n1"]),
    }
    return {name: value for name, value in options.items() if rng.random() < (0.8 if name == "affinity" else 0.3)}


def test_a_merged_pod_fits_just_the_nodes_that_both_allow_and_its_manifest_can_replace_it():
    def allows(spec, name, labels):
        return spec.get("nodeName", name) == name and nodes.selects(spec, name, labels)

    rng = random.Random(4)
    for _ in range(300):
        own, given = random_constraints(rng), random_constraints(rng)
        manifest = pod(labels=of("a"), **own)
        result = admit(manifest, catalog(a={"pod": given}))
        for name, *values in itertools.product(["n0", "n1"], "01", "01", "01"):
            labels = dict(zip("abc", values, strict=True))
            fits = not result.warnings and allows(result.pod["spec"], name, labels)
            assert fits == (allows(own, name, labels) and allows(given, name, labels)), (own, given)
        assert restore.restore(result.pod, manifest).pod == result.pod


ELECTED = {admiralty.ELECT: "false"}


@pytest.mark.parametrize(
    ("annotations", "sources", "warned"),
    [
        (ELECTED | {f"{names.ADMIRALTY_PREFIX}no-reservation": ""}, (), False),
        (ELECTED | {admiralty.CONSTRAINTS: "strategy: Pack"}, ({"strategy": "Pack"},), False),
        (ELECTED | asking("strategy: Pack"), ({"strategy": "Pack"},), False),
        (ELECTED | asking("strategy: Pack") | {admiralty.CONSTRAINTS: ""}, (), True),
        (ELECTED | {admiralty.FROM_SPEC: "false"}, ({"nodeSelector": {"a": "b"}},), False),
        ({admiralty.CONSTRAINTS: "strategy: Pack"}, None, True),
    ],
)
def test_admiralty_s_annotations_are_read_only_if_asked(annotations, sources, warned):
    manifest = pod(annotations=annotations, nodeSelector={"a": "b"})
    result = admit(manifest, KNOWN, admiralty_annotations=True)
    assert (record(result.pod).sources if names.PLACEMENT_GATE in gates(result.pod) else None) == sources
    assert bool(result.warnings) == warned
    assert restore.restore(result.pod, manifest, reads_admiralty=True).pod["spec"] == result.pod["spec"]
    assert (names.PLACEMENT_GATE in gates(admit(manifest, KNOWN).pod)) == constraints.asks_for_placement(annotations)
