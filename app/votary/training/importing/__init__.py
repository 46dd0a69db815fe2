"""Making members of models that were fitted elsewhere, without refitting those models."""
