"""What is visible inside a run."""
