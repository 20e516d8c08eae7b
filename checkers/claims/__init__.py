"""Stating a claim: what it compares, what it ranges over, and whether one case breaks it."""
