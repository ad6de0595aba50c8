"""Barrier divergence and data races, from the trace of a kernel.

- `faults` (for `lint`) evaluates the trace on ordinary launches and reports what it sees happen.
- `proof` (for `verify`) asks a solver whether any launch and any input can make it happen.

Both first let `overlap` clear what arithmetic can.
"""
