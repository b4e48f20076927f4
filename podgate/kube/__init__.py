"""Talking to an API server in raw JSON: client, informer and Lease."""
