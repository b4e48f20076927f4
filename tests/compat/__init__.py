"""`make compat`: what was written against a release still works, and what a release stored still opens."""
