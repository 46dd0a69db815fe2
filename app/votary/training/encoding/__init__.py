"""Fitting encoders and preprocessors. Whatever sees the target sees only one fold's rows."""
