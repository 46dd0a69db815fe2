"""The running service, whatever the transport: loaded models, scheduling and metrics."""
