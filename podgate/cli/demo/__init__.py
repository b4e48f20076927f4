"""`podgate demo`: podgate at work on local control planes."""
