"""Evaluates calls: of OpenCL, of libraries, of the host's own functions, and of unknown ones."""

from collections.abc import Callable
from functools import partial

from clcheck.host.c import c_api, cpp_api, library, wrappers
from clcheck.host.c import nodes as n
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.launching import lose_arguments
from clcheck.host.c.machine import Exhausted, Frame, Reference
from clcheck.host.c.marks import API_CALL, role_of, words_of
from clcheck.host.c.objects import Objects
from clcheck.host.c.overloads import best_overload, deduced
from clcheck.host.c.shared import kernels_in
from clcheck.host.c.source import Item
from clcheck.host.c.strings import String
from clcheck.host.c.types import SMART_POINTERS, STRING_TYPES
from clcheck.host.c.unfollowed import call_unfollowed, files_read
from clcheck.host.c.unit import Definition, Unit
from clcheck.host.c.values import (
    Closure,
    EnqueueArgs,
    Functor,
    Operand,
    Pointer,
    Record,
    Value,
    Variable,
    alternatives,
    array_of,
    handles_in,
    is_symbolic,
    unknown,
)
from clcheck.project.command_order import Event, Queue
from clcheck.project.launches import HostValue
from clcheck.project.tracker import MemoryObject

_MOST_DEPTH = 24
_SMALL = 700  # characters; a helper of this size is followed whatever it does
_ROUNDING = {"round", "roundup", "ceil", "align", "div", "divup", "multiple", "pad"}
_MOST_REPEATED = 60_000  # characters that are spent on one function, unless it is given a kernel
_MOST_HELPER_STEPS = 1500
_MOST_FOREIGN_STEPS = 4000  # in a function of another file
_MOST_FRUITLESS_RUNS = 2  # of a long function, none of which had an effect on OpenCL's objects


class Evaluator(Objects):
    def call(self, node: n.Call, *, is_statement: bool = False) -> Operand:
        function = node.function
        while isinstance(function, n.Unary) and function.operator == "*":
            if not API_CALL.search(n.show(function)):
                break
            function = function.operand
        if isinstance(function, n.Member):
            return self._call_member(function, node, is_statement)
        if isinstance(function, n.Name):
            if function.name in ("make_unique", "make_shared") and function.arguments:
                if isinstance(made := function.arguments[0], n.Type):
                    return self.evaluate(
                        n.Unary("&", n.Construct(made, node.arguments, function.at))
                    )
            if not self._is_object(function):
                return self._call_function(function, node, is_statement)
        callee = self.evaluate(function)
        name = next((part for part in n.walk(function) if isinstance(part, n.Name)), n.Name("", 0))
        return self._call_object(callee, Invocation(self, name, self.operands(node.arguments)))

    def _is_object(self, name: n.Name) -> bool:
        if name.scope or API_CALL.search(name.name):
            return False
        if self.is_variable(name.name) or self.session.shared.named(name.name):
            return True
        members = self.members(self.frame.this and self.frame.this.type, name.name)
        return any(isinstance(member.node, n.Declaration) for member in members)

    def _call_function(self, name: n.Name, node: n.Call, is_statement: bool) -> Operand:
        api = API_CALL.search(name.name)
        if not api and (self.frame.unit.cplusplus or len(node.arguments) == 1):
            if type := self.as_type(name):
                return self.construct(n.Construct(type, node.arguments, name.at), type, None)
        call = Invocation(self, name, self.operands(node.arguments))
        if not self.is_reached:
            return Operand(unknown())
        unit = self.frame.unit
        if (
            api
            and (api[1] == name.name or not unit.function_items(name.name))
            and c_api.is_api(api[1], len(call))
        ):
            return Operand(c_api.call_api(call, api[1]))
        if (
            value := cpp_api.call_function(call)
            if name.scope == "cl" or name.name == "Local"
            else None
        ) is not None:
            return Operand(value)
        this = self.frame.this
        owner = n.Type(name.scope) if name.scope else this and this.type
        if methods := self._methods(owner, name.name):
            return self._follow(call, methods, this) or call_unfollowed(call, is_statement)
        items = [] if name.scope == "std" else unit.function_items(name.name)
        result = self._follow_items(call, unit, items) if items else library.call_function(call)
        if result is None and not items:
            result = self._call_elsewhere(call)
        return result or call_unfollowed(call, is_statement, items)

    def _call_elsewhere(self, call: Invocation) -> Operand | None:
        """A function that another file defines."""
        if (value := wrappers.call_wrapper(call)) is not None:
            return Operand(value)
        is_rounding = len(call) == 2 and words_of(call.name) & _ROUNDING
        if role_of(call.name) in ("build", "kernel") or is_rounding or self._carries_kernel(call):
            if not wrappers.seems_to_build(call) and (
                unit := self.frame.unit.defining_unit(call.name)
            ):
                follow = partial(self._follow_items, call, unit, unit.function_items(call.name))
                return self._within(_MOST_FOREIGN_STEPS, call.name, follow)
        return None

    def _call_member(self, member: n.Member, node: n.Call, is_statement: bool) -> Operand:
        name = member.member
        if (api := API_CALL.search(name.name)) and c_api.is_api(api[1], len(node.arguments)):
            call = Invocation(
                self, name, self.operands(node.arguments)
            )  # from a table of functions
            return Operand(c_api.call_api(call, api[1]))
        receiver = self.object_of(member).written(member.base)
        if receiver.place:
            receiver = receiver._replace(value=self.load(receiver.place))
        call = Invocation(self, name, self.operands(node.arguments), receiver)
        if not self.is_reached:
            return Operand(unknown())
        if methods := self._methods(receiver.type, name.name):
            this = receiver._replace(
                place=receiver.place or self.temporary(receiver.value, receiver.type)
            )
            return self._follow(call, methods, this) or call_unfollowed(call, is_statement)
        if (value := cpp_api.call_method(call, receiver)) is not None:
            return Operand(value, n.Type("cl_mem") if isinstance(value, MemoryObject) else None)
        if result := library.call_method(call, receiver):
            return result
        if receiver.place:
            field = (*receiver.place, name.name)
            type, held = self.field_type(receiver.type, name.name), self.load(field)
            if type or not is_symbolic(held):
                return self._call_object(
                    Operand(held, type, field), Invocation(self, name, call.operands)
                )
        return call_unfollowed(call, is_statement)

    def _call_object(self, callee: Operand, call: Invocation) -> Operand:
        value, kind = callee.value, callee.type.name if callee.type else ""
        if isinstance(value, Closure):
            return self.invoke(value.definition, call, value.this, value)
        if isinstance(value, Functor) or isinstance(call[0], EnqueueArgs):
            return Operand(cpp_api.call_functor(call, value), n.Type("cl::Event"))
        if not call.operands and (kind.startswith("cl::") or any(handles_in(value, 0))):
            is_memory = kind in ("cl::Buffer", "cl::Memory") or "Image" in kind
            return Operand(value, n.Type("cl_mem") if is_memory else None, callee.place)
        if callee.place and (methods := self._methods(callee.type, "operator()")):
            if result := self._follow(call, methods, callee):
                return result
        call.receiver = callee
        return call_unfollowed(call, False)

    # The host's own functions

    def _methods(self, type: n.Type | None, name: str) -> list[Definition]:
        if (
            type is None
            or not self.frame.unit.cplusplus
            or type.name in STRING_TYPES | SMART_POINTERS
        ):
            return []
        found = [each for each in self.members(type, name) if isinstance(each.node, n.Function)]
        owner = self.struct(type)
        if not owner and not (self.frame.this and self.frame.this.type == type):
            return found
        bases = owner.node.bases if owner and isinstance(owner.node, n.Struct) else ()
        for each in (type, *bases):
            if any(each.name in item.words for item in self.frame.unit.function_items(name)):
                outside = self.frame.unit.functions(name)
                found += [
                    d
                    for d in outside
                    if isinstance(d.node, n.Function) and d.node.name.scope == each.name
                ]
            if found:
                break
        return found

    def run_constructor(self, call: Invocation, this: Operand) -> bool:
        assert this.type and this.place
        constructors = self._methods(this.type, this.type.name)
        if constructors and self._follow(call, constructors, this):
            return True
        value = None if constructors else wrappers.call_wrapper(call)
        if value is None:
            call_unfollowed(call, False)
        else:
            self.store(this.place, value)
        return bool(constructors)

    def _carries_kernel(self, call: Invocation) -> bool:
        """Whether it is given a program, a kernel, a source or options."""
        for operand in call.operands:
            if operand.type and operand.type.name in ("cl_kernel", "cl::Kernel"):
                return True
            text = self.as_string(operand.value)
            if isinstance(text, String) and (wrappers.is_source(text) or "-D" in text.value):
                return True
            is_small = isinstance(operand.value, Record) and len(operand.value.fields) < 8
            handles = self.reachable_handles(
                operand.value, 2 * is_small
            )  # of a class that wraps one
            if any(not isinstance(handle, MemoryObject | Queue | Event) for handle in handles):
                return True
        return False

    def _follow_items(self, call: Invocation, unit: Unit, items: list[Item]) -> Operand | None:
        matters = any(unit.roles(item) for item in items)
        if not matters:
            if files_read(call, items):
                return None
            if not any(map(_may_help, items)) and not self._carries_kernel(call):
                return None
        functions = unit.functions(call.name)
        free = [
            d
            for d in functions
            if isinstance(d.node, n.Function) and not self.struct(n.Type(d.node.name.scope))
        ]
        return self._follow(call, free, None)

    def _follow(
        self, call: Invocation, overloads: list[Definition], this: Operand | None
    ) -> Operand | None:
        """None if the call is to be taken as one of an unknown function."""
        definition = best_overload(self, overloads, call.operands)
        if not definition or not isinstance(function := definition.node, n.Function):
            return None
        session, size = self.session, function.extent[1] - function.extent[0]
        is_variadic = any("..." in parameter.specifiers for parameter in function.parameters)
        if self.frame.depth > _MOST_DEPTH * (3 if is_variadic else 1):
            return None
        if self.frame.is_within(function) and not is_variadic:
            return None
        if session.fruitless[function] >= _MOST_FRUITLESS_RUNS:
            others = [each for each in call.operands if not kernels_in(each.value)]
            call_unfollowed(Invocation(self, call.written, others), False)
            return Operand(unknown(f"{call.name}(...)"))
        if not definition.roles():
            is_worth_it = size <= _SMALL or self._carries_kernel(call)
            if session.is_trial and not this and not definition.unit.cplusplus:
                is_worth_it = False  # it changes no more than an unknown function may
            follow = partial(self.invoke, definition, call, this)
            return self._within(_MOST_HELPER_STEPS, function, follow) if is_worth_it else None
        if size > _SMALL and not self._carries_kernel(call):
            if self._stands_alone(definition, call):
                return None
            if size * session.runs[function] > _MOST_REPEATED:
                session.has_gaps = session.has_gaps or "launch" in definition.roles()
                return None
        activity = session.activity
        result = self.invoke(definition, call, this)
        if session.activity != activity:
            session.fruitless[function] = -_MOST_REPEATED
        elif size > _SMALL and not session.is_trial and not _holds_text(result.value):
            session.fruitless[function] += 1
        return result

    def _within(
        self, steps: int, key: object, follow: Callable[[], Operand | None]
    ) -> Operand | None:
        """None if it takes more steps. A helper that runs long computes data, and not a size."""
        if key in self.session.too_long:
            return None
        before, left, programs = self.state.copy(), self.steps_left, len(self.session.programs)
        allowed = self.steps_left = min(left, steps)
        try:
            return follow()
        except Exhausted:
            self.session.too_long.add(key)
            del self.session.programs[programs:]
            self.state, self.is_reached = before, True
            return None
        finally:
            self.steps_left += left - allowed

    def _stands_alone(self, definition: Definition, call: Invocation) -> bool:
        """Whether a function that launches would learn nothing from this caller.

        It is then evaluated once, by itself, however many dispatchers lead to it.
        """
        is_ours = definition.item.source is self.session.main
        is_blank = all(is_symbolic(operand.value) for operand in call.operands)
        has_objects = self.session.objects_made and not self.session.is_trial
        return is_ours and is_blank and not has_objects and "launch" in definition.roles()

    def invoke(
        self,
        definition: Definition,
        call: Invocation,
        this: Operand | None,
        closure: Closure | None = None,
    ) -> Operand:
        function, caller = definition.node, self.frame
        assert isinstance(function, n.Function)
        self.spend(10 + caller.depth)
        self.session.runs[function] += not self.session.is_trial
        texts = [self.text_of(operand.node) for operand in call.operands]
        explicit = (
            self.resolve(n.Type("<>", None, call.written.arguments))
            if call.written.arguments
            else None
        )
        self.frame = frame = Frame(definition, caller, call.written.at)
        frame.this, frame.is_wrapper = this, definition.is_wrapper()
        if closure:
            frame.scopes = [*closure.scopes, {}]
        try:
            self.bind_class_template(this and this.type)
            given = deduced(function, call.operands, explicit.arguments if explicit else ())
            self.bind_template(function.template, given)
            frame.scopes.append({})
            self._bind_parameters(function, call.operands, texts)
            return self.run_body(function)
        finally:
            self.frame = caller

    def run_body(self, function: n.Function) -> Operand:
        frame = self.frame
        frame.result.type = self.resolve(function.result)
        self.run(function.body.statements)
        self.arrive("return")
        self.leave_scope()
        value = self.state.store.pop(frame.result, None)
        if function.result and function.result.name == "&" and value is not None:
            place = self.target(value)
            return Operand(self.load(place), frame.result.type, place)
        return Operand(
            unknown(function.name.name) if value is None else value,
            frame.result.type or frame.returned_type,
        )

    def parameter_type(self, parameter: n.Declaration) -> n.Type | None:
        type = self.resolve(parameter.type)
        return n.Type("*", type.of) if type and parameter.type.name == "[]" else type

    def _bind_parameters(
        self, function: n.Function, operands: list[Operand], texts: list[str]
    ) -> None:
        scope = self.frame.scopes[-1]
        for index, parameter in enumerate(function.parameters):
            if "..." in parameter.specifiers:
                rest = zip(operands[index:], texts[index:], strict=True)
                scope[parameter.name] = [
                    Reference(self._place_of(o), o.type, text) for o, text in rest
                ]
                return
            type = self.parameter_type(parameter)
            variable = scope[parameter.name] = Variable(parameter.name, type)
            if index >= len(operands):
                self.initialize(variable, parameter.value)
                continue
            operand, variable.text = operands[index], texts[index]
            if type is None and parameter.type.name in ("auto", "&"):
                variable.type = type = operand.type
            is_same = not type or not operand.type or type.name == operand.type.name
            if parameter.type.name == "&" and operand.place and is_same:
                scope[parameter.name] = Reference(operand.place, type, variable.text)
            elif type and type.name == "cl::NDRange":
                self.store((variable,), cpp_api.as_range(operand))
            else:
                self.store((variable,), self.converted(operand, type))
        extra = array_of([operand.value for operand in operands[len(function.parameters) :]])
        self.frame.extra_arguments = Record(extra.fields, unknown(), extra.length)

    def _place_of(self, operand: Operand) -> tuple[object, ...]:
        return operand.place or self.temporary(operand.value, operand.type)

    def escape(self, operand: Operand, *, may_assign: bool) -> None:
        tracker, value = self.session.tracker, operand.value
        reached = [value]
        for option in alternatives(value):
            if isinstance(option, Pointer):
                whole = self.whole_target(option)
                reached.append(self.load(whole))
                tracker.forget(self.session.arrays.get(whole))
                self.scramble(whole, keep_handles=isinstance(reached[-1], Record))
            elif isinstance(option, HostValue):
                self.scramble((option,))
                reached.append(self.session.strangers.get(option))
            elif isinstance(option, Closure) and option not in self.session.escaped:
                self.session.escaped.add(option)  # it may be run any number of times
                call = Invocation(self, n.Name("", 0), [])
                self.run_repeatedly(
                    partial(self.invoke, option.definition, call, option.this, option)
                )
        if operand.place:
            tracker.forget(self.session.arrays.get(operand.place))
            if may_assign and not (operand.type and operand.type.name == "[]"):
                self.scramble(operand.place)
        for each in reached if not self.session.is_trial else ():
            for handle in list(self.reachable_handles(each)):
                for kernel in kernels_in(handle):
                    lose_arguments(self, kernel)
                tracker.forget(handle if isinstance(handle, MemoryObject | Queue | Event) else None)


def _holds_text(value: Value) -> bool:
    return any(isinstance(option, String) for option in alternatives(value))


def _may_help(item: Item) -> bool:
    """Whether a function that calls nothing of OpenCL's may compute a size, a name or options."""
    if item.end - item.start > _SMALL:
        return False
    result = item.text.partition("(")[0].split()[-2:-1]
    if result == ["void"]:
        return not item.words.isdisjoint(("size_t", "char", "string", "cl_mem", "cl"))
    return result not in (["float"], ["double"])
