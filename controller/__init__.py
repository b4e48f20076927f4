"""The controller, which settles a waiting pod's quota and cluster and then releases it."""
