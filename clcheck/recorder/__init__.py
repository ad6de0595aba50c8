"""Runs a command, and makes a recording of what it asks of OpenCL."""
