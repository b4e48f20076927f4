"""`python -m podgate`."""

from podgate.cli.main import main

main()
