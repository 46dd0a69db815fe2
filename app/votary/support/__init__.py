"""Helpers that know nothing of models or tables: arrays, files, text and parallel work."""
