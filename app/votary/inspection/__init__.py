"""Views of a stored model: its summary, its reasons and its single trees."""
