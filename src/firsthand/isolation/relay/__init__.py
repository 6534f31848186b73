"""The recorder's end of native/relay, through which a sandbox with its own kernel is reached."""
