"""The writes of a preemption: the plan on the preemptor, the notices on its victims, and their eviction."""
