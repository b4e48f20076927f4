"""What can go wrong in a sandbox."""


class SandboxError(Exception):
    """The sandbox cannot do what was asked. The text says why, and what to do."""


class PortTaken(SandboxError):
    """Another program took a port between our choosing it and our child's binding it."""
