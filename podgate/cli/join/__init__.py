"""`podgate join`, and what it writes in each of the two clusters."""
