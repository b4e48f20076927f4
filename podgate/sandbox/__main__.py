"""`python -m podgate.sandbox` fetches the binaries ahead of a test run, which would hide the progress."""

import asyncio
import sys

from podgate.sandbox import binaries
from podgate.sandbox.errors import SandboxError

if __name__ == "__main__":
    try:
        print(f"Kubernetes is in {asyncio.run(binaries.find())}")
    except SandboxError as error:
        sys.exit(f"Error: {error}")
