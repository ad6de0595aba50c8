"""Faults in buffer accesses that show as contradictions within one kernel, with no host.

Only the host knows a buffer's length. But the guard in `if (i < n) v[i] = 0` implies a belief: some
work-items have an `i` of `n` or more, and `v` has no element for them. If `v[i]` is also accessed
outside the guard, then either that access overruns or the guard is needless.
"""
