"""The host's calls against the kernels. Loaded only for a program whose host is known.

Rules here run on a `KernelCall`, or on a `KernelRequest`, a `Hazard` or a `FailedCall`.
"""
