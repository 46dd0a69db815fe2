"""From a table to a model. Only this package fits estimators."""
