"""`podgate run`, `podgate webhook` and `podgate controller`, and the process around them."""
