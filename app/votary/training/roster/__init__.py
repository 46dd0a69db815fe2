"""Which members to fit, and with which settings."""
