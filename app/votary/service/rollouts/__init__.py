"""A challenger's part in serving: a canary's share of the answers, and a shadow's untold ones."""
