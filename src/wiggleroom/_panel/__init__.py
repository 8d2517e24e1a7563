"""The standard models, and the preparation of their columns."""
