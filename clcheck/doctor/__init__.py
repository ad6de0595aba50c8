"""Explains why OpenCL is missing, or different, in a process."""
