"""What a kernel needs from its host, read from its trace.

- `maxima` gives the greatest value of a term: `cases` splits a path condition into `inequalities`,
  and `elimination` removes their `variables`, with `signs` to compare polynomials;
- `lengths` gives each buffer's least length, helped by `trees` and `unseen`;
- `conditions` gives what the launch and the arguments must satisfy;
- `contract` puts both into words and `formulas` for the result;
- `verifying` adds `proposals` and proofs of `stated_lengths` to `verify`.
"""
