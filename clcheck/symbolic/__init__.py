"""The one meaning that clcheck gives to C.

`execution.execute` runs a lowered function once, for an arbitrary work-item and all paths at once,
and leaves a `Trace`: each access, barrier and watched operation, with its address and its path
condition as `terms`. There are three ways to ask about terms:

- `ranges` bounds them, which clears most code at once;
- `sampling` evaluates them for chosen work-items and inputs, which is how a finding gets a witness;
- `solver` asks z3 about all work-items and inputs, which is how a proof is made.
"""
