"""What a kernel's own tests and indices show its author to believe about its buffers.

Only the host knows a buffer's length. But `if (i < n) v[i] = 0` says that some work-items have an
`i` of `n` or more, and that `v` has no element for them. An access that goes against such a belief
is wrong whatever the host does, unless the test is needless.
"""
