"""What OpenCL C forbids in declarations that C would allow."""

from clcheck.semantics import types as t
from clcheck.semantics.tags import Tags
from clcheck.semantics.tree import Prototype, Specifiers, Variable

_FIXED_WIDTH = {"bool": "uchar", "size_t": "ulong", "uintptr_t": "ulong"}
_KERNEL_ATTRIBUTES = (
    "reqd_work_group_size",
    "work_group_size_hint",
    "vec_type_hint",
    "intel_reqd_sub_group_size",
)


class Restrictions(Tags):
    function: Prototype | None = None  # the one whose body is being read

    def check_storage(self, specifiers: Specifiers) -> None:
        for word, at in specifiers.words.items():
            if word in ("auto", "register"):
                self.error("invalid-declaration", at, f"OpenCL C has no `{word}`", "remove it")
            elif word in ("static", "extern"):
                self.needs_version(at, f"`{word}`", 120)

    def place_of(self, kind: t.Type, qualifiers: int, specifiers: Specifiers) -> int:
        """The place of a variable, with the address space that it has if it names none."""
        if qualifiers & t.SPACES:
            return qualifiers
        words = specifiers.words
        if len(self.scopes) > 1 and "static" not in words and "extern" not in words:
            return qualifiers | t.PRIVATE
        if kind.is_unknown:
            return qualifiers | t.ANY_SPACE
        return qualifiers | (t.CONSTANT if kind is t.SAMPLER else t.GLOBAL)

    def check_variable(self, variable: Variable) -> None:
        kind, name = t.innermost(variable.type), variable.name
        if isinstance(kind, t.Image | t.Pipe):
            self.error("opaque-type-use", variable, f"a `{kind}` can only be a parameter")
        elif kind is t.HALF:
            self.needs_half(variable, "a `half` variable")
        elif kind is t.VOID:
            self.error("invalid-declaration", variable, f"variable `{name}` cannot be `void`")
        for word in variable.specifiers.words.keys() & {"inline", "kernel"}:
            self.error("invalid-declaration", variable, f"only a function can be `{word}`")
        if variable.place != t.PRIVATE or variable.scope == "program" or variable.specifiers.words:
            self._check_address_space(variable, kind)

    def _check_address_space(self, variable: Variable, kind: t.Type) -> None:
        space, words = variable.place & t.SPACES, variable.specifiers.words
        title = t.SPACE_NAMES[space]
        if space == t.ANY_SPACE:
            return
        if kind is t.SAMPLER and space in (t.LOCAL, t.GLOBAL):
            self.error("opaque-type-use", variable, f"a sampler cannot be {title}")
        elif kind is t.EVENT and space != t.PRIVATE:
            self.error("opaque-type-use", variable, "an event can only be a private variable")
        elif kind is t.SAMPLER and variable.scope == "program":
            if not (variable.place & t.CONST or variable.specifiers.qualifiers & t.CONSTANT):
                self.error("opaque-type-use", variable, "a program-scope sampler must be const")
        elif variable.scope == "program" or "static" in words or "extern" in words:
            has_globals = "__opencl_c_program_scope_global_variables" in self.dialect.features
            if space != t.CONSTANT and not (space == t.GLOBAL and has_globals):
                what = "a program-scope" if variable.scope == "program" else "a static"
                spaces = "__constant or __global" if has_globals else "__constant"
                help = "declare it `__constant`, or pass it to the kernel as an argument"
                if space == t.GLOBAL:
                    help += "; OpenCL C 2.0 allows `__global` too"
                self.error(
                    "program-scope-variable", variable, f"{what} variable must be {spaces}", help
                )
            elif variable.scope != "program" and "static" in words and not has_globals:
                self.needs_version(variable, "a static variable in a function", 200)
        elif space in (t.GLOBAL, t.GENERIC):
            help = "only a pointer can point there; is a `*` missing?"
            self.error(
                "variable-address-space", variable, f"a function's variable cannot be {title}", help
            )
        elif space != t.PRIVATE and not self._at_top_of_kernel():
            message = f"a {title} variable can only be declared in a kernel's outermost block"
            help = "move it there" + ", and pass a pointer to it" * (not self._in_kernel())
            self.error("variable-address-space", variable, message, help)

    def _in_kernel(self) -> bool:
        function = self.function
        return bool(function and (function.is_kernel or "unknown" in function.specifiers.words))

    def _at_top_of_kernel(self) -> bool:
        return self._in_kernel() and len(self.scopes) == 2

    def check_parameter(self, parameter: Variable, qualifiers: int) -> None:
        if (
            qualifiers & t.SPACES not in (0, t.PRIVATE, t.ANY_SPACE)
            and not parameter.type.is_unknown
        ):
            space = t.SPACE_NAMES[qualifiers & t.SPACES]
            words = parameter.specifiers.words
            if not parameter.name and words.get(space[2:]) == parameter.specifiers.end:
                self.reserved_word(space[2:], parameter.specifiers.end)
                return
            message = f"a parameter cannot itself be {space}"
            help = "only what a pointer points to can; is a `*` missing?"
            self.error("variable-address-space", parameter, message, help)
        if parameter.type is t.HALF:
            self.needs_half(parameter, "a `half` parameter")
        elif isinstance(parameter.type, t.BlockPointer):
            self.error("opaque-type-use", parameter, "a block cannot be a parameter")

    def check_function(self, function: Prototype) -> None:
        name = function.name
        if name == "main":
            self.error(
                "invalid-declaration", function, "no function may be named `main`", "rename it"
            )
        if function.type.variadic and name != "printf" and not name.startswith("__"):
            message = "a function cannot take a variable number of arguments"
            self.error("variadic-function", function, message, "pass an array and its length")
        if not function.is_kernel:
            for attribute in function.attributes.keys() & _KERNEL_ATTRIBUTES:
                if "unknown" not in function.specifiers.words:
                    self.error("bad-attribute", function, f"`{attribute}` is only for kernels")
            return
        if function.type.result is not t.VOID and not function.type.result.is_unknown:
            help = "write the result to a __global buffer"
            self.error("invalid-declaration", function, "a kernel must return `void`", help)
        if "static" in function.specifiers.words:
            self.error("invalid-declaration", function, "a kernel cannot be `static`")
        for parameter in function.parameters:
            self._check_kernel_parameter(parameter)

    def _check_kernel_parameter(self, parameter: Variable) -> None:
        kind, typedef = parameter.type, parameter.specifiers.typedef
        notes = (
            [(typedef, f"`{typedef.name}` stands for `{typedef.type}`")]
            if typedef and typedef.start
            else []
        )
        if isinstance(kind, t.Pointer):
            if kind.space in (t.PRIVATE, t.GENERIC):
                message = "a kernel's pointer must point to __global, __constant or __local memory"
                help = "a buffer from the host is `__global`"
            elif isinstance(kind.target, t.Pointer) and self.dialect.version < 200:
                message = "a kernel cannot take a pointer to a pointer"
                help = "pass one flat buffer, with offsets into it"
            else:
                return
            self.error("kernel-parameter", parameter, message, help, *notes)
        elif kind is not t.HALF and (way := self._forbidden_part(kind, set())):
            part, fields = way
            holder = f"a `{kind}`, which holds " * bool(fields)
            notes += [(field, f"`{field.name}` is a `{field.type}`") for field in fields[-1:]]  # type: ignore[misc]
            help = "pass it as an argument of its own"
            if part.is_integer:
                help = f"use `{_FIXED_WIDTH.get(str(part), 'long')}`, whose size the host knows"
            message = f"a kernel cannot take {holder}a `{part}`"
            self.error(
                "kernel-parameter",
                parameter,
                message,
                help if fields or part.is_integer else "",
                *notes,
            )

    def _forbidden_part(
        self, kind: t.Type, seen: set[t.Type]
    ) -> tuple[t.Type, list[t.Field]] | None:
        kind = t.innermost(kind)
        if kind in seen:
            return None
        seen.add(kind)
        no_half = kind is t.HALF and "cl_khr_fp16" not in self.pragmas.extensions
        if kind in (t.BOOL, t.EVENT, t.RESERVE_ID) or no_half or t.is_address_sized(kind):
            return kind, []
        if isinstance(kind, t.Pointer) and (self.dialect.version < 200 or kind.space == t.PRIVATE):
            return kind, []
        for field in kind.fields if isinstance(kind, t.Struct) else ():
            if way := self._forbidden_part(field.type, seen):
                return way[0], [field, *way[1]]
        return None
