"""Watches one namespace in every cluster, apart from podgate, and remembers each pod that ever had a real node."""

from collections import defaultdict
from functools import partial

from podgate.api import names
from podgate.kube import resources
from podgate.kube.informer import Informer


class Observer:
    def __init__(self, namespace, home, targets):
        self.sources = {}
        """The pods at home, by name."""
        self.runs = defaultdict(dict)
        """For the name of each pod at home, the node of each pod that has run as it, by that pod's UID."""
        self._virtual_nodes = {target.virtual_node for target in targets}
        watching = partial(Informer, resource=resources.PODS, namespace=namespace)
        self.informers = [
            watching(home, on_change=self._see_source, on_delete=lambda ref: self.sources.pop(ref.name)),
            *(watching(target.client, on_change=self._see_delegate, on_delete=lambda _: None) for target in targets),
        ]

    def _see_source(self, pod):
        self.sources[pod["metadata"]["name"]] = pod
        if pod["spec"].get("nodeName") not in self._virtual_nodes:
            self._note_run(pod["metadata"]["name"], pod)

    def _see_delegate(self, pod):
        self._note_run(source_of(pod), pod)

    def _note_run(self, name, pod):
        if node := pod["spec"].get("nodeName"):
            self.runs[name][pod["metadata"]["uid"]] = node


def source_of(delegate):
    return delegate["metadata"]["annotations"][names.SOURCE_ANNOTATION].partition("/")[2]
