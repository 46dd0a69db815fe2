"""Deciding from a training table what each column holds, and what the task is."""
