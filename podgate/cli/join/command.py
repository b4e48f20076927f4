"""`podgate join`: makes another cluster a place where pods can be sent. Nothing of podgate's runs there."""

import json

import click

from podgate.api import names
from podgate.cli import options, show
from podgate.cli.join import at_home, flags, in_target, objects
from podgate.kube import identity
from podgate.kube.client import Client


@click.command()
@click.argument("name")
@click.option("--target-context", metavar="NAME", help="A context that is an admin of the cluster to join.")
@click.option("--target-kubeconfig", metavar="FILE", help="The kubeconfig that has it, if not this cluster's.")
@click.option("--target-namespace", metavar="NAME", multiple=True, help="Let podgate write only here. Repeatable.")
@click.option("--label", metavar="KEY=VALUE", multiple=True, help="A label that constraints can select. Repeatable.")
@click.option("--allow-namespaces", metavar="SELECTOR", help="The labels of the namespaces that may send pods there.")
@click.option("--allow-all-namespaces", is_flag=True, help="Let every namespace send pods there.")
@click.option("--server", metavar="URL", help="The address at which podgate reaches it, if not the context's.")
@click.option("--proxy-url", metavar="URL", help="The proxy that podgate uses, if not the context's. Empty for none.")
@click.option("--tls-server-name", metavar="NAME", help="The name in its certificate, if not the context's.")
@click.option(
    "--wait",
    metavar="SECONDS",
    type=click.IntRange(0),
    default=30,
    show_default=True,
    help="How long to wait for podgate to connect; 0 does not wait.",
)
@options.connected
async def join(
    home: Client,
    name: str,
    target_context: str | None,
    target_kubeconfig: str | None,
    target_namespace: tuple[str, ...],
    label: tuple[str, ...],
    allow_namespaces: str | None,
    allow_all_namespaces: bool,
    server: str | None,
    wait: int,
    proxy_url: str | None = None,
    tls_server_name: str | None = None,
) -> None:
    """Add a remote cluster as the TargetCluster NAME.

    It makes an account for podgate there, and stores its kubeconfig here. Joining again is safe, and replaces the
    flags of the last join with the new ones.
    """
    if not (target_context or target_kubeconfig):
        raise click.ClickException("say which cluster to join, with --target-context")
    labels = flags.labels(label)
    selector = flags.namespace_selector(allow_namespaces, allow_all_namespaces)
    kubeconfig = target_kubeconfig or click.get_current_context().params["kubeconfig"]

    async with in_target.connect(kubeconfig, target_context) as target:
        address = flags.server(server or target.server)
        route = target.route_to(address, tls_server_name, proxy_url)
        home_ids, target_ids = await identity.cluster_ids(home), await target.ids()
        if not set(home_ids).isdisjoint(target_ids):
            raise click.ClickException(
                "the target is the cluster that podgate runs in; name another with --target-context, "
                "or give a TargetCluster a nodeSelector to use nodes of this one"
            )
        cluster = objects.target_cluster(name, target_ids[0], labels, selector)
        existing = await at_home.check(home, cluster, target_ids)
        await target.require_namespaces(target_namespace)

        origin = home_ids[-1]
        await target.make_account(origin, target_namespace)
        scope = ", ".join(target_namespace) or "every namespace"
        click.echo(
            f"There: the account {names.REMOTE_NAMESPACE}/{objects.account_name(origin)} may run pods in {scope}."
        )
        config = await target.kubeconfig(origin, address, route)
        replaced = await at_home.replaces_kubeconfig(home, name, config)
        stored = await at_home.store(home, cluster, existing, origin, config)
        click.echo(f"Here: TargetCluster {name}, and its Secret {names.NAMESPACE}/{objects.secret_name(name)}.")

    for note in route.notes:
        show.line(note)
    for finding in await at_home.harm_to_bystanders(home, stored):
        show.line(f"Warning: {finding.problem}")
        show.line(f"  Fix: {finding.mend}")
    if "namespaceSelector" not in stored["spec"]:
        click.echo(_how_to_allow(name))
    if wait:
        await at_home.wait_until_connected(home, name, wait)
        click.echo(f"{name} is connected.")
        if replaced:
            click.echo("That may still be by its former kubeconfig. If the new one fails, Connected soon turns False.")


def _how_to_allow(name: str) -> str:
    patch = {"spec": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "NAMESPACE"}}}}
    return (
        f"No namespace may send pods to {name} yet. Join again with --allow-namespaces SELECTOR or "
        f"--allow-all-namespaces, or allow one with:\n"
        f"  kubectl patch targetcluster {name} --type merge -p '{json.dumps(patch)}'"
    )
