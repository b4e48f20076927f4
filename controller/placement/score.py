"""Which of the clusters that pass the filter is best."""

from podgate.controller.placement.fleet import Cluster
from podgate.core.quantity import Amounts


def rank(clusters: list[Cluster], requests: Amounts) -> list[Cluster]:
    """Put the emptiest first. The name breaks ties, so that they break the same way every time."""
    return sorted(clusters, key=lambda cluster: (share(cluster, requests), cluster.name))


def share(cluster: Cluster, requests: Amounts) -> float:
    """Return how full the cluster would be with the pod in it, averaged over the resources that the pod requests."""
    return sum(
        (cluster.requested.get(resource, 0) + amount) / cluster.allocatable[resource]
        for resource, amount in requests.items()
    ) / len(requests)
