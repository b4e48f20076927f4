"""Measures of podgate on a real control plane. `harness` is what they share; `measures/` has a module for each."""
