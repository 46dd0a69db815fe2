"""The HTTP adapters: the only layer that knows status codes."""
