"""Two independent lines of immutable snapshots: of a class's policy, and of what follows its remote pods."""
