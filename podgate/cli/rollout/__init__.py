"""`podgate rollout`, with a module for each subcommand."""
