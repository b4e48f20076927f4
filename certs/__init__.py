"""podgate's own certificate authority and serving certificate."""
