"""Certifies estimators against worlds."""
