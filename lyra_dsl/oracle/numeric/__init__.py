"""Integration by numbers, for what the rules leave."""
