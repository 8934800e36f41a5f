"""Decides whether a rewritten model works, and computes what the original does."""
