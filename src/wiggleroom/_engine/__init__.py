"""What one call shares, its tasks and their results, and the scheduler that pools them."""
