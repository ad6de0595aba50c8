"""Reads what a C or C++ host does with OpenCL."""
