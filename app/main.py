"""Keeps `uvicorn app.main:app` working in a checkout. `votary serve` is the usual way."""

from votary.api.app import create_app

app = create_app()
