"""podgate's serving certificate, from its own authority or from another issuer."""
