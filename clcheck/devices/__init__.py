"""Builds on real drivers, each in a process of its own."""

DEFAULT_TIMEOUT = 300.0  # seconds for one build
