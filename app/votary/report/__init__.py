"""A model's report and its decision pictures.

Nothing is imported here: a server needs `renderer`, and must not load Matplotlib or Jinja2.
"""
