"""`clcheck devices`."""

import os
import sys
import textwrap

import click

from clcheck.cli.build_options import device_option, timeout_option
from clcheck.cli.options import format_option, output_option
from clcheck.destinations import PROFILE, write_output
from clcheck.devices.inventory import Inventory, choose, take_inventory
from clcheck.devices.processes import MIN_START_SECONDS, Workers
from clcheck.errors import ClcheckError
from clcheck.output import emit, wording
from clcheck.output.terminal import Paint, printable, write
from clcheck.project.targets import profile_text
from clcheck.result import Device, Result

WIDTH = 100


@click.command()
@device_option
@timeout_option
@format_option(("text", "json"))
@output_option(
    "--save-profile",
    PROFILE,
    "Write one device's profile, for --target FILE on machines that lack the device.",
)
def devices(
    device: tuple[str, ...], timeout: float | None, format: str, save_profile: str | None
) -> None:
    """List the OpenCL devices, with their versions, limits and extensions."""
    with Workers(timeout or 4 * MIN_START_SECONDS) as workers:
        inventory = take_inventory(workers)
    chosen, failure = choose(inventory, device)
    listed = [found.device for found in chosen]
    if save_profile and not failure:
        _save(listed, save_profile)
    if format == "json":
        emit(Result(devices=listed, failure=failure), format)
    elif not save_profile:
        write("\n".join(map(_describe, listed)))
    if not device:
        write(_remarks(inventory), error=True)
    if failure and format == "json":
        sys.exit(2)
    if failure:
        raise ClcheckError(printable(failure))


def _save(listed: list[Device], path: str) -> None:
    if len(listed) > 1:
        names = printable(", ".join(f"`{device.id}`" for device in listed))
        raise ClcheckError(f"a profile describes one device; choose with --device from {names}")
    write_output(path, profile_text(listed[0]).encode(), PROFILE)
    write(printable(f"Wrote the profile of {listed[0].id} to {path}") + "\n", error=True)


def _describe(device: Device) -> str:
    limits = device.limits
    constant = wording.size(limits["constant_memory"])
    rows = {
        "platform": device.platform,
        "device": f"{device.type}, {device.address_bits}-bit, by {device.vendor}",
        "version": device.version,
        "driver": device.driver_version,
        "languages": " ".join(device.languages),
        "work-group": f"{limits['work_group_size']:,} work-items",
        "local": wording.size(limits["local_memory"]),
        "constant": f"{constant} in {limits['constant_args']} arguments",
        "parameters": wording.size(limits["parameter_size"]),
        "extensions": " ".join(device.extensions),
        "features": " ".join(device.features),
    }
    lines = [Paint()(device.id, "bold")]
    for label, text in rows.items():
        head = f"  {label:12}"
        lines += textwrap.wrap(
            printable(text), WIDTH, initial_indent=head, subsequent_indent=" " * len(head)
        )
    return "\n".join(lines) + "\n"


def _remarks(inventory: Inventory) -> str:
    """The drivers that are installed but gave no device."""
    remarks = list(inventory.broken if inventory.found else ())
    for library in inventory.empty:
        remarks.append(f"{library} offers no device")
        if "rusticl" in library.lower() and "RUSTICL_ENABLE" not in os.environ:
            remarks[-1] += "; RUSTICL_ENABLE=llvmpipe turns on its CPU device"
    return "".join(f"note: {printable(remark)}\n" for remark in remarks)
