"""The Events that `kubectl describe` shows for a source: its delegate's, and none that is false."""
