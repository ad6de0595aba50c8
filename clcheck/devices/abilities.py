"""What a device can really do, learnt by building a kernel that is known to be good."""

import threading
from math import ceil

from clcheck.devices.inventory import POCL, FoundDevice
from clcheck.devices.locations import obeys_line_directives
from clcheck.devices.logs import parse_log
from clcheck.devices.processes import WorkerReplies, Workers
from clcheck.project.extensions import full_name, with_synonyms
from clcheck.project.program import Program

# NVIDIA's GPUs split their registers into banks, and deal them out to whole warps, eight at a time.
WARP, REGISTER_BANKS, REGISTER_STEP = 32, 4, 8
NVIDIA_PRIVATE_BYTES = 512 << 10  # for each work-item; no query tells it
WIDEST_ALIGNMENT = 128  # of `double16`

CONTROL_LOCAL_BYTES = 1024
CONTROL = f"""
__kernel void control(__global int *o)
{{
    __local int tile[{CONTROL_LOCAL_BYTES // 4}];
    tile[o[0]] = o[1];
    barrier(CLK_LOCAL_MEM_FENCE);
    o[0] = tile[o[2]];
}}
"""
# What every compiler of OpenCL C 2.0 has, and one that only takes the option lacks.
CONTROL_2_0 = """
__global int total;
static void add(int *to) { *to += total++; }
__kernel void control(__global int *o) { add(o); }
"""


class Abilities:
    """One device. Each control build is made once, when its answer is first needed."""

    def __init__(self, found: FoundDevice, workers: Workers) -> None:
        self.found = found
        self.device = found.device
        self._workers = workers
        self._controls: dict[tuple[str, str], WorkerReplies] = {}
        self._lock = threading.Lock()
        platform = found.device.platform
        self.is_nvidia = "cl_nv_compiler_options" in found.device.extensions
        self.obeys_line = obeys_line_directives(platform, found.device.extensions)
        self.tells_private_memory = platform not in (POCL, "Oclgrind")
        self.private_limit = NVIDIA_PRIVATE_BYTES if self.is_nvidia else None
        # NVIDIA adds one byte and its padding to the reported size, yet launches a full kernel.
        self.local_limit = self.device.limits["local_memory"] + WIDEST_ALIGNMENT * self.is_nvidia
        self.may_cache = not (self.is_nvidia or platform in (POCL, "Oclgrind", "rusticl", "Clover"))

    def control(self, options: str = "", source: str = CONTROL) -> WorkerReplies:
        with self._lock:
            if (options, source) not in self._controls:
                self._controls[options, source] = self._workers.build(
                    self.found.address,
                    source=source,
                    options=options,
                    folder=self._workers.scratch,
                    compile_only=False,
                )
            return self._controls[options, source]

    def fault(self, options: str = "", *, ask: bool = True) -> str:
        """Why the device builds nothing at all with these options, if that is so."""
        outcome = self.control(options) if ask else self._controls.get((options, CONTROL))
        if not outcome or outcome.succeeded or outcome.ended == "timeout":
            return ""
        errors = [m.text for m in parse_log(outcome.log) if m.severity == "error"]
        said = outcome.stderr.strip().rpartition("\n")[2]
        cause = errors[0] if errors else "; ".join(filter(None, (outcome.cause, said)))
        with_options = f" with `{options}`" if options else ""
        return (
            f"the driver cannot build even a trivial kernel{with_options}: {cause or outcome.error}"
        )

    def refuses(self, std: str | None) -> str:
        """Why the driver will not build a language version that the device does not list.

        The list is no answer: NVIDIA and Intel leave out CL2.0, and build it all the same.
        """
        if not std or std in self.device.languages:
            return ""
        lacks = f"the device lacks {std} (it has {', '.join(self.device.languages)})"
        if fault := self.fault(f"-cl-std={std}"):
            return f"{lacks}, and {fault}"
        return ""

    def lacks_part_of(self, std: str | None) -> str:
        """Why a valid program may fail, on a driver that takes `-cl-std=CL2.0` in name only."""
        if std != "CL2.0" or std in self.device.languages:
            return ""
        outcome = self.control("-cl-std=CL2.0", CONTROL_2_0)
        if outcome.succeeded and not any("error" in kernel for kernel in outcome.kernels):
            return ""
        return (
            "the device lacks CL2.0: its driver takes the option, but builds neither this program "
            "nor a trivial one with a generic pointer and a program-scope variable"
        )

    def lacks(self, program: Program) -> str:
        """Why the device, by its own account, cannot take the program."""
        device = self.device
        if not self.found.has_compiler:
            return "the device has no compiler"
        if program.linked:
            return "it is one of several parts that the host compiles and then links"
        offered = with_synonyms((*device.extensions, *device.features))
        # Before OpenCL 3.0 a device lists no features, and the compiler must decide.
        listed = any(name >= "CL3.0" for name in device.languages)
        missing = [
            name
            for name in map(full_name, program.requires)
            if name not in offered and (listed or not name.startswith("__opencl_c_"))
        ]
        return f"the device lacks {', '.join(missing)}, which the program requires" * bool(missing)

    def debug_options(self) -> list[str]:
        with_information = self.control("-cl-opt-disable -g").succeeded
        return ["-cl-opt-disable", "-g"] if with_information else ["-cl-opt-disable"]

    def local_memory(self, reported: int) -> int:
        """Some releases of Mesa count each byte twice, and NVIDIA reports 1 byte for none."""
        if self.is_nvidia:
            return 0 if reported == 1 else reported
        doubled = reported and self._measured("local_memory") == 2 * CONTROL_LOCAL_BYTES
        return reported // 2 if doubled else reported

    def group_limit(self, reported: int, registers: int | None) -> int:
        """The largest work-group for a kernel, given what the driver reports for it.

        NVIDIA and Mesa report a small figure for any kernel, and launch larger groups all the same.
        So the figure counts only if it is below that of a trivial kernel. NVIDIA's real limit
        follows from the registers that the kernel uses.
        """
        most = self.device.limits["work_group_size"]
        if registers and self.found.registers:
            for_warp = WARP * REGISTER_STEP * ceil(registers / REGISTER_STEP)
            warps_in_bank = self.found.registers // REGISTER_BANKS // for_warp
            return min(most, warps_in_bank * REGISTER_BANKS * WARP)
        return reported if reported < self._measured("work_group_size") else most

    def _measured(self, figure: str) -> int:
        kernels = self.control().kernels
        return int(kernels[0].get(figure, 0)) if kernels else 0
