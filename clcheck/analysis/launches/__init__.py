"""Judging one launch: the engine runs the kernel with the host's sizes and arguments.

- `setups` puts what the host passes into the kernel's terms, and `trials` chooses numbers for what
  only the running host knows;
- `bounds`, `buffer_use`, `races` and `requirements` each clear what they can, and show a fault with
  a work-item that `examples` finds;
- `overflow` checks that the integers are the whole numbers that the engine takes them for;
- `proving` asks z3 about what is left, and `series` does all that once for launches that are alike;
- `judgement` runs them all.
"""
