"""Hunts for wrong truths in random worlds, and measures whether stated errors are honest."""
