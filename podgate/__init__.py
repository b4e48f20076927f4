"""podgate holds a Kubernetes pod behind scheduling gates until its quota and its cluster are settled."""

__version__ = "0.1.0"
