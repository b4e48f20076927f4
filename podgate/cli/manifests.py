"""`podgate manifests`: the install YAML, for those who have the package but not the repository."""

import click

import podgate.manifests
from podgate.cli import ports


@click.command()
@click.option("--image", metavar="IMAGE", help="The image that the Deployments run.")
@click.option("--remote", is_flag=True, help="Add the rights that remote clusters need, such as reading Secrets.")
@ports.port
@ports.logs_port(lowest=1, default=None, default_help="10250, or 443 if --port takes that")
def manifests(image: str | None, remote: bool, port: int, logs_port: int | None) -> None:
    """Print the install YAML, for `kubectl apply -f -`."""
    if image is not None and image.split() != [image]:
        raise click.BadParameter(
            f"{image!r} is not an image; write one like example.com/podgate:v1", param_hint="--image"
        )
    objects = podgate.manifests.load(image, remote=remote, port=port, logs_port=logs_port)
    click.echo(podgate.manifests.dump(objects), nl=False)
