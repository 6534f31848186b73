"""Many runs at once: in a shared bucket, and as tables. docs/guides/fleet.md gives both formats."""
