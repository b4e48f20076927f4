"""`podgate manifests`: the install YAML, for those who have the package but not the repository."""

import click

import podgate.manifests


@click.command()
@click.option("--image", metavar="IMAGE", help="The image that the Deployments run.")
@click.option("--remote", is_flag=True, help="Add the rights that remote clusters need, such as reading Secrets.")
def manifests(image: str | None, remote: bool) -> None:
    """Print the install YAML, for `kubectl apply -f -`."""
    if image is not None and image.split() != [image]:
        raise click.BadParameter(
            f"{image!r} is not an image; write one like example.com/podgate:v1", param_hint="--image"
        )
    click.echo(podgate.manifests.dump(podgate.manifests.load(image, remote=remote)), nl=False)
