"""`podgate why`, for a pod that exists or for a manifest."""
