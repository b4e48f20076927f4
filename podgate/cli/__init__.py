"""The podgate command."""
