"""From the bytes of each format, or a frame in memory, to a table of untyped cells."""
