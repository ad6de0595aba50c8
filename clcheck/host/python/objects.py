"""Names, imports and attributes: the lowest of the interpreter's three layers."""

import os
import sys
from abc import ABC, abstractmethod
from functools import cache, partial

from clcheck.host.model import Load
from clcheck.host.python.calls import ATTRIBUTES, CONSTANTS, METHODS, Call
from clcheck.host.python.containers import named
from clcheck.host.python.modules import Module, Site, find_module, module_at
from clcheck.host.python.session import PythonHostState
from clcheck.host.python.strings import plain
from clcheck.host.python.values import (
    MISSING,
    Array,
    Bound,
    Class,
    Dict,
    Entries,
    External,
    Function,
    Import,
    Instance,
    Item,
    Kernel,
    Program,
    Scope,
    Super,
    Unknown,
    Value,
    device_maximum,
)

_LIBRARIES = ("pyopencl", "numpy")
_EVERY_KERNEL = "*"  # the attribute that stands for those named after a program's kernels
_MOST_HOPS = 20  # of a name from module to module


class Objects(ABC):
    def __init__(self, session: PythonHostState, load: Load) -> None:
        self.session = session
        self.state = session.state
        self.modules: dict[str, Scope] = {}  # by path
        self._load = load
        self._find_module = cache(partial(find_module, load=load))
        self._externals: dict[str, Value] = {}
        self._imported: dict[Import, Value] = {}
        self._hops = 0

    @abstractmethod
    def call(self, callee: Value, call: Call) -> Value: ...

    @abstractmethod
    def run_module(self, module: Module) -> Scope: ...

    def lookup(self, name: str, scope: Scope) -> Value:
        current: Scope | None = scope.outer.get(name, scope)
        while current:
            if (value := self._in_scope(name, current)) is not MISSING:
                return value
            current = current.parent
        return self.external(f"builtins.{name}")

    def _in_scope(self, name: str, scope: Scope) -> Value:
        value = scope.cell.get(name, MISSING)
        if isinstance(value, Import):
            return self._resolve(value)
        for star in scope.stars if value is MISSING else ():
            found = self._resolve(Import(scope.module, star.module or "", star.level, name))
            if not isinstance(found, Unknown) or self.is_modelled(found):
                return found
        return value

    @abstractmethod
    def is_modelled(self, value: Unknown) -> bool: ...

    def external(self, path: str) -> Value:
        for library in _LIBRARIES:  # as in `from my.compat import pyopencl`
            _, found, rest = f"{path}.".partition(f".{library}.")
            path = f"{library}.{rest}".rstrip(".") if found else path
        if path not in self._externals:
            constants = (constant(path) for constant in CONSTANTS)
            value = next((each for each in constants if each is not MISSING), MISSING)
            if value is MISSING:
                value = External()
                value.name, value.member = path[-200:], path.rpartition(".")[2]
            self._externals[path] = plain("\n") if path == "os.linesep" else value
        return self._externals[path]

    def _resolve(self, wanted: Import) -> Value:
        if wanted in self._imported:
            return self._imported[wanted]
        if self._hops > _MOST_HOPS:
            return Unknown(wanted.name)
        self._hops += 1
        try:
            value = self._import(wanted)
        finally:
            self._hops -= 1
        if isinstance(value, Scope | External | Function | Class):
            self._imported[wanted] = value
        return value

    def _import(self, wanted: Import) -> Value:
        importer, name, level, member = wanted
        top = name.partition(".")[0]
        is_library = not level and (top in _LIBRARIES or top in sys.stdlib_module_names)
        module = None if is_library else self._find_module(name, level, importer)
        if module is None and level and member:  # a folder with no `__init__.py`
            if inner := self._find_module(f"{name}.{member}", level, importer):
                return self.run_module(inner)
        if module is None:
            return self.external(f"{name}.{member}".strip("."))
        scope = self.run_module(module)
        return self._of_module(scope, member, wanted) if member else scope

    def _of_module(self, scope: Scope, name: str, asking: Import | None = None) -> Value:
        value = MISSING
        if asking is None or scope.cell.get(name) != asking:  # `from . import x` in `__init__.py`
            value = self._in_scope(name, scope)
        folder, file = os.path.split(os.path.abspath(scope.module.path))
        if value is MISSING and file == "__init__.py":
            if module := module_at(os.path.join(folder, name), self._load):
                return self.run_module(module)
        return self.external(f"?.{name}") if value is MISSING else value

    def attribute(self, owner: Value, name: str, site: Site) -> Value:
        if isinstance(owner, Instance):
            return self._of_instance(owner, name, site)
        if isinstance(owner, Class | Super):
            return self._of_class(owner, name, site)
        if isinstance(owner, Scope):
            return self._of_module(owner, name)
        if name == "max_work_group_size" and "dev" in site.text.rsplit(".", 2)[-2:][0]:
            return device_maximum(name)
        if isinstance(owner, External):
            own = self._bind(owner.cell.get(name, MISSING), MISSING, owner, site)
            return self.external(f"{owner.name}.{name}") if own is MISSING else own
        kind = Unknown if isinstance(owner, Unknown) else type(owner)
        if (kind, name) in METHODS:
            return Bound(owner, name)
        if isinstance(owner, Unknown):
            return self._of_unknown(owner, name)
        if kind in ATTRIBUTES:
            if (value := ATTRIBUTES[kind](self.session, owner, name, site)) is not MISSING:
                return value
        if isinstance(owner, Array) and owner.memory:  # a method that the host has added
            cls = self.external("pyopencl.array.Array")
            if isinstance(cls, External) and isinstance(cls.cell.get(name), Function):
                return self._bind(cls.cell[name], owner, cls, site)
        return Bound(owner, name)

    def _of_unknown(self, owner: Unknown, name: str) -> Value:
        value = owner.part(name, f"{owner.name}.{name}")
        if isinstance(value, Unknown) and name not in owner.cell:
            value.member, value.files = name, owner.files
        return value

    def _bind(self, value: Value, instance: Value, cls: Value, site: Site) -> Value:
        if isinstance(value, Import):
            return self._resolve(value)
        if not isinstance(value, Function) or value.kind == "staticmethod":
            return value
        if value.kind == "classmethod":
            return Bound(cls, value)
        if instance is MISSING:
            return value
        if value.kind.endswith("property"):
            return self.call(value, Call(self.session, site, [Item(instance)], {}))
        return Bound(instance, value)

    def _of_class(self, owner: Class | Super, name: str, site: Site) -> Value:
        receiver = owner.receiver if isinstance(owner, Super) else owner
        cls = receiver.cls if isinstance(receiver, Instance) else receiver
        if not isinstance(cls, Class):
            return Unknown(name)
        lineage = cls.lineage()
        if isinstance(owner, Super) and owner.after in lineage:
            lineage = lineage[lineage.index(owner.after) + 1 :]
        instance = receiver if isinstance(receiver, Instance) else MISSING
        for each in lineage:
            if name in each.cell:
                return self._bind(each.cell[name], instance, cls, site)
        if isinstance(owner, Super) and (bases := cls.foreign_bases()):
            if isinstance(instance, Instance) and name != "__init__" and Program in instance.cell:
                return self.attribute(instance.cell[Program], name, site)
            return Bound(receiver, self.attribute(bases[0], name, site))
        return self._of_unknown(cls.unseen, name)

    def _of_instance(self, instance: Instance, name: str, site: Site) -> Value:
        value = instance.cell.get(name, MISSING)
        if value is None and instance.cls.foreign_bases():  # whose methods may have set it
            return self._of_unknown(instance.unseen, name)
        if value is not MISSING:
            return value
        if name == "__class__":
            return instance.cls
        if name == "__dict__":
            return table_of(instance.cell, Unknown())
        lineage = instance.cls.lineage()
        if any(name in each.cell for each in lineage):
            holder = next(each for each in lineage if name in each.cell)
            return self._bind(holder.cell[name], instance, instance.cls, site)
        if _EVERY_KERNEL in instance.cell:
            kernel = named(instance.cell[_EVERY_KERNEL], plain(name))
            kernel.site = site
            return kernel
        if Program in instance.cell and not name.startswith("_"):
            return self.attribute(instance.cell[Program], name, site)
        hook = next((c.cell["__getattr__"] for c in lineage if "__getattr__" in c.cell), None)
        if hook and not name.startswith("_"):
            arguments = [Item(instance), Item(plain(name, site))]
            value = self.call(hook, Call(self.session, site, arguments, {}))
        if value is MISSING or isinstance(value, Unknown):
            return self._of_unknown(instance.unseen, name)
        return value

    def set_attribute(self, owner: Value, name: str | None, value: Value) -> None:
        """The name is None if it is not known."""
        if isinstance(value, Kernel) and value.name is None and isinstance(owner, Instance):
            name = _EVERY_KERNEL
        if name is not None and isinstance(owner, Instance | Class | Scope | Unknown):
            self.state.set(owner.cell, name, value)
        elif isinstance(owner, Array) and name in ("shape", "dtype", "strides"):
            owner.shape, owner.order = Unknown("shape"), None
            if name == "dtype":
                owner.dtype = type(owner.dtype)(None)
        else:
            self.session.escape(value)


def table_of(variables: dict[object, Value], others: Value) -> Dict:
    names = {name: value for name, value in variables.items() if isinstance(name, str)}
    return Dict(Entries({n: (plain(n), Item(value)) for n, value in names.items()}, others))
