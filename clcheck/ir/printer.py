"""Instructions as text, for tests and for finding faults in the engine."""

from collections.abc import Iterator

from clcheck.ir import instructions as ir
from clcheck.ir.instructions import Body, Instruction
from clcheck.semantics.tree import Assign, Case, Node
from clcheck.semantics.unit import Unit


def show(unit: Unit, body: Body, kept: set[Instruction] | None = None) -> str:
    """Only the instructions in `kept`, if it is given."""
    blocks = {body.block: "end"}

    def text(node: Node | None) -> str:
        if node is None or node is body.result:
            return "result" if node else "?"
        if isinstance(node, ir.Updated):
            change = node.operation
            by = text(change.source) if isinstance(change, Assign) else "1"
            return f"{text(change.target)} {change.op[:-1]} {by}"
        return unit.stream.text(node)

    def head(it: Instruction) -> str:
        match it:
            case ir.Set():
                return f"set {text(it.target)} = {text(it.value)}"
            case ir.Store():
                return f"store {text(it.node)} = {text(it.value)}"
            case ir.Branch():
                return f"if {text(it.condition)}"
            case ir.Block():
                return f"block {blocks.setdefault(it, f'b{len(blocks)}')}"
            case ir.Loop():
                return f"loop, changing {', '.join(v.name for v in it.changed) or 'nothing'}"
            case ir.Jump():
                return (
                    f"leave {blocks[it.target] if isinstance(it.target, ir.Block) else it.target}"
                )
            case ir.Switch():
                return f"switch {text(it.switch.selector)}"
            case ir.Label():
                return f"label {text(it.name) if isinstance(it.name, Case) else it.name}"
            case ir.Builtin():
                return f"{it.effect.name.lower()} {text(it.node)}"
        return f"{type(it).__name__.lower()} {text(it.node)}"

    def lines(instructions: list[Instruction], margin: str) -> Iterator[str]:
        for it in instructions:
            if kept is None or it in kept:
                yield margin + head(it)
                yield from lines(getattr(it, "body", getattr(it, "then", [])), margin + "  ")
                if isinstance(it, ir.Branch) and it.otherwise:
                    yield margin + "else"
                    yield from lines(it.otherwise, margin + "  ")

    return "\n".join(lines(body.block.body, ""))
