"""The status of our own resources: pure descriptions, and the tasks that write them."""
