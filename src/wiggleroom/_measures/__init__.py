"""The public functions for one model."""
