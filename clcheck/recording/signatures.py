"""Kernels' parameter lists, by which recorded launches are known to hold still."""

from clcheck.project.launches import HostUse
from clcheck.recording.model import Parameter, Signature
from clcheck.semantics import types as t
from clcheck.semantics.unit import Unit


def signatures_of(unit: Unit) -> tuple[Signature, ...]:
    return tuple(
        Signature(
            kernel.name, tuple(Parameter(p.name, _spelling(p.type)) for p in kernel.parameters)
        )
        for kernel in unit.kernels
    )


def _spelling(type: t.Type) -> str:
    """Without what a host need not know of, such as `const`."""
    if isinstance(type, t.Pointer):
        return f"{'local ' * (type.space == t.LOCAL)}{_spelling(type.target)} *"
    return str(type)


def difference(then: Signature, now: Signature | None) -> str | None:
    """What has changed that the host must follow. A new name for a parameter is no such change."""
    if now is None:
        return "is no longer there"
    if len(now.parameters) != len(then.parameters):
        return f"had {len(then.parameters)} parameters, and now has {len(now.parameters)}"
    old_names = {parameter.name for parameter in then.parameters}
    for old, new in zip(then.parameters, now.parameters, strict=True):
        if old.name != new.name and new.name in old_names:
            return f"has its parameter `{new.name}` in another place"
        if old.type != new.type:
            return f"took `{old.type}` for `{new.name}`, and now takes `{new.type}`"
    return None


def without_kernel(host: HostUse, name: str) -> tuple[HostUse, HostUse]:
    """What the host did with the other kernels, and its launches of this one."""
    rest = host._replace(
        launches=tuple(launch for launch in host.launches if launch.kernel != name),
        requests=tuple(request for request in host.requests if request.name != name),
        hazards=tuple(it for it in host.hazards if name not in (it.first.kernel, it.second.kernel)),
    )
    return rest, HostUse(tuple(launch for launch in host.launches if launch.kernel == name))
