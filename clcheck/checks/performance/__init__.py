"""Advice on speed, which is off by default."""
