"""Who may evict whom, and the plans that follow from that. It decides in memory; `release.preemption` writes."""
