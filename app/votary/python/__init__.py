"""The Python API, whose names `votary` itself exports."""
