"""The sandbox that runsc makes: a second kernel, with a relay inside as its one way out."""
