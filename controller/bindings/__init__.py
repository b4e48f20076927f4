"""PodBindings: the record of where each placed pod went."""
