"""Who uses what, who waits, and whether a pod fits. Pure."""
