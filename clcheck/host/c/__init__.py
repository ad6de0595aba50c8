"""Reads what a C or C++ host does with OpenCL, with nothing compiled or run. See `reader.read`.

From text to nodes, for only those items that can matter:

    source, includes, directives, macros -> unit -> expansion -> lower_c or lower_cpp -> nodes

One evaluator runs the nodes of both languages. Each of these modules adds to the class before it:

    machine -> names -> expressions -> statements -> objects -> calls

`c_api`, `cpp_api`, `library`, `wrappers` and `unfollowed` say what a call does, and `launching` and
`transfers` pass that on to the tracker. `roots` picks the functions to run, and `reconcile` weighs
what they did against each other.
"""
