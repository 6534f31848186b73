"""The user's own set-up, carried inside less its secrets: git and toolchains."""
