"""The environment variables that bear on OpenCL. No other is printed or saved."""

import os
import re
from collections.abc import Mapping

SEARCH = (
    "OCL_ICD_VENDORS",
    "OPENCL_VENDOR_PATH",
    "OCL_ICD_FILENAMES",
)
LAYERS = ("OPENCL_LAYERS", "OPENCL_LAYER_PATH")
PRELOAD = ("LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES")
# Profilers ask a driver to load them through these.
INJECT = (
    "CL_AGENT",
    "CUDA_INJECTION32_PATH",
    "CUDA_INJECTION64_PATH",
    "HSA_TOOLS_LIB",
    "OPENCL_INJECTION32_PATH",
    "OPENCL_INJECTION64_PATH",
    "ROCP_TOOL_LIBRARIES",
)
BUILD_OPTIONS = (
    "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND",
    "AMD_OCL_LINK_OPTIONS",
    "AMD_OCL_LINK_OPTIONS_APPEND",
    "CLI_AppendBuildOptions",
    "CLOVER_EXTRA_BUILD_OPTIONS",
    "CLOVER_EXTRA_COMPILE_OPTIONS",
    "CLOVER_EXTRA_LINK_OPTIONS",
    "IGC_ExtraOCLOptions",
    "OCLGRIND_BUILD_OPTIONS",
    "POCL_EXTRA_BUILD_FLAGS",
    "PYOPENCL_BUILD_OPTIONS",
)
DEVICE_FILTERS = (
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HIP_VISIBLE_DEVICES",
    "POCL_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "RUSTICL_DEVICE_TYPE",
    "ZE_AFFINITY_MASK",
)
LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH")
_OTHERS = (
    "CUDA_CACHE_DISABLE",
    "CUDA_CACHE_PATH",
    "HSA_OVERRIDE_GFX_VERSION",
    "NEOReadDebugKeys",
    "NEO_CACHE_DIR",
    "NEO_CACHE_PERSISTENT",
    "NVIDIA_DRIVER_CAPABILITIES",
    "NVIDIA_VISIBLE_DEVICES",
    "OPENCL_PROFILE",
    "ROC_ENABLE_PRE_VEGA",
    "XDG_CACHE_HOME",
)
INTERPOSING = (*LAYERS, *PRELOAD, *INJECT, *BUILD_OPTIONS)
_NAMES = {n.upper() for n in (*SEARCH, *INTERPOSING, *DEVICE_FILTERS, *LIBRARY_PATHS, *_OTHERS)}
# Only prefixes that belong to OpenCL alone: NVIDIA_ and CUDA_ also start the names of keys.
_PREFIXES = ("OCL_ICD_", "POCL_", "RUSTICL_", "CLOVER_", "OCLGRIND_", "PYOPENCL_", "CL_CONFIG_")


def relevant_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name.upper() in _NAMES
        or (name.startswith(_PREFIXES) and not re.search("KEY|TOKEN|SECRET|PASS|AUTH|CRED", name))
    }


def among(variables: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    """Those of `variables` that have one of the names. Windows gives names in upper case."""
    wanted = {name.upper() for name in names}
    return {name: value for name, value in variables.items() if name.upper() in wanted}


def settings(variables: Mapping[str, str], names: tuple[str, ...]) -> list[str]:
    return [f"{name}={value}" for name, value in among(variables, names).items()]
