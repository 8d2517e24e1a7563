"""One file a method of estimating. Each is a plan: it yields its fits, and returns what they showed."""
