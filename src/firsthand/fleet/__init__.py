"""Many runs at once: in a shared bucket, and as tables. See docs/reference/tables.md."""
