"""What a kernel needs from its host, read from its trace.

- `lengths` gives each buffer's least length: `cases` splits an access into systems of inequalities,
  and `maxima` eliminates their ids and loop counters, with `signs` to compare polynomials;
- `conditions` gives what the launch and the arguments must satisfy;
- `contract` puts both into words and C for the result.
"""
