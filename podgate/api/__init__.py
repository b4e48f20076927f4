"""The public names, and the types that the CRDs are generated from."""
