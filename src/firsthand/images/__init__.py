"""OCI images, pulled from a registry and kept unpacked in the store, for `--image`."""
