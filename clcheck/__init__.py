"""Static analyzer and build checker for OpenCL C kernels."""

__version__ = "0.1.0"
