"""The admission webhook, which puts a new pod behind podgate's gates."""
