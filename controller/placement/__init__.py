"""Which clusters may run a pod, and which of them is best. Pure."""
