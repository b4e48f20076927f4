"""podgate's tests."""
