"""`podgate doctor`, and its checks."""
