"""A run's steps, calls and processes, and whom each act belongs to."""
