"""The question that a command asks before it takes something away."""

import signal
import sys

import click


def ask(otherwise: str = "add --yes to go ahead") -> None:
    """Return if the user agrees, and end the command if not. `otherwise` is the advice for a script."""
    if not sys.stdin.isatty():
        raise click.ClickException(f"nothing was changed, since there is no terminal to ask on; {otherwise}")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would not interrupt the question.
    try:
        click.confirm("Go ahead?", abort=True)
    finally:
        signal.signal(signal.SIGINT, previous)
