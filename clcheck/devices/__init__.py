"""Builds on real drivers, each in a process of its own."""
