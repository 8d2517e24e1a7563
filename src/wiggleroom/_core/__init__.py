"""Checked data, splits, predictions, losses, likelihoods and results."""
