"""What the drivers tell of a program's kernels, as the rows of the report's table."""

from markupsafe import Markup, escape

from clcheck.output import wording
from clcheck.output.terminal import printable
from clcheck.result import Build, Device, KernelResources

# By field of `KernelResources`: the column's title, and what its figure leaves unsaid
COLUMNS = {
    "local_memory": ("Local memory", "without <code>__local</code> arguments"),
    "work_group_size": ("Largest work-group", ""),
    "private_memory": ("Private memory", ""),
    "registers": ("Registers", ""),
    "spill_bytes": ("Spills", ""),
}
_COUNTED = ("work_group_size", "registers")  # the others are in bytes


def table(builds: list[Build], devices: dict[str, Device], columns: dict[str, int]) -> Markup:
    """A row for each kernel and device. There may be 100,000, too many for a template's macro."""
    by_kernel: dict[str, list[tuple[str, KernelResources]]] = {}
    for build in builds:
        for kernel in () if build.debug else build.kernels:
            by_kernel.setdefault(kernel.name, []).append((build.device, kernel))
    every = [kernel for own in by_kernel.values() for _, kernel in own]
    fields = [name for name in COLUMNS if any(getattr(k, name) is not None for k in every)]
    if not fields:
        return Markup()

    html = ['<table class="resources"><thead><tr><th scope="col">Kernel<th scope="col">Device']
    for title, remark in map(COLUMNS.__getitem__, fields):
        html.append(f'<th scope="col">{title}' + f"<small>{remark}</small>" * bool(remark))
    html.append("<tbody>")
    for name, own in by_kernel.items():
        heading = f'<th scope="row">{escape(printable(name))}'
        for device, kernel in own:
            html.append(f'<tr data-device="{columns[device]}">{heading}')
            html.append(f"<td>{escape(printable(device))}")
            html += (_figure(key, getattr(kernel, key), devices.get(device)) for key in fields)
    return Markup("".join(html) + "</table>")


def _figure(field: str, used: int | None, device: Device | None) -> str:
    if used is None:
        return "<td>"
    show = str if field in _COUNTED else wording.size
    limit = device and device.limits.get(field)
    if not device or not limit:
        return f"<td>{show(used)}"
    if field == "work_group_size" and used < limit and _is_mesa(device):
        return f"<td>{used}<small>Mesa often runs larger groups than it reports</small>"
    # A large work-group is good; much memory is not.
    tone = "" if field in _COUNTED or used <= 0.8 * limit else " over" if used > limit else " high"
    share = min(-(-100 * used // limit), 100)
    return f'<td class="bar{tone}" style="--p:{share}%">{show(used)} of {show(limit)}'


def _is_mesa(device: Device) -> bool:
    return device.platform in ("rusticl", "Clover")
