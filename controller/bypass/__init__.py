"""The ways past a gate that are no release by the controller: an admin's override, and an outage of the webhook."""
