"""Values that every layer shares: events, the run's spec, path patterns and hosts. No I/O."""
