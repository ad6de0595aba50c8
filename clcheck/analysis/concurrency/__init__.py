"""Barrier divergence and data races.

`execution` runs a kernel once, for an arbitrary work-item, and leaves a `Trace`: each access to
shared memory and each barrier, with its address and its condition as `terms`. Two things read it.

- `faults` (for `lint`) evaluates the trace on ordinary launches and reports what it sees happen.
- `proof` (for `verify`) asks a solver whether any launch and any input can make it happen.
"""
