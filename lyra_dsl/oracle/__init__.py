"""Ground truths."""
