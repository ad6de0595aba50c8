"""What values an expression can have, worked out only for the expressions that a rule asks about.

`sites` lists those expressions. `flow` orders a function's assignments and conditions, and `frames`
follows them back to turn an expression into a term (`terms`) over work-item ids, loop counters and
inputs. `ranges` bounds a term, which clears most code at once; `witness` looks for concrete ids and
iterations that make it go wrong, so that no finding rests on a loose bound. `survey` asks again
inside each helper that is given telling arguments. `unwritten` picks out reads that may come before
any write, and `paths` decides whether they can.
"""
