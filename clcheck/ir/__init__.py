"""A function as the symbolic engine runs it.

`lowering` turns the typed tree into `instructions`, in which every effect is explicit and in order,
and what is left of an expression only computes. `builtins` says what each built-in function does.
`slicing` picks the instructions that decide where memory is accessed, and `printer` shows them.
"""
