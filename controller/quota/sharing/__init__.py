"""Guarantees and weights, as pure rules: how the quotas nest, and which guarantee covers which pods."""
