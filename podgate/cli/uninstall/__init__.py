"""`podgate uninstall`: a survey, a plan made from it, and the steps."""
