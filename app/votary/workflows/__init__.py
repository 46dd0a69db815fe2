"""What users do with models. Each workflow returns a typed result, which a front end renders."""
