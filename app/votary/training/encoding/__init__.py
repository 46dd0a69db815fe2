"""Fitting encoders and preprocessors. Any that uses the target sees only one fold's rows."""
