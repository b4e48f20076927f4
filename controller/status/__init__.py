"""The status of our own resources: pure descriptions, and the one task that writes them."""
