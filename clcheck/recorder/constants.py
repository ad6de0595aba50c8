"""The numbers of the OpenCL API that the logs hold, by the names that users know."""


def _numbered(first: int, names: str) -> dict[int, str]:
    return {number: f"CL_{name}" for number, name in enumerate(names.split(), first)}


_ERRORS = _numbered(
    1,
    """DEVICE_NOT_FOUND DEVICE_NOT_AVAILABLE COMPILER_NOT_AVAILABLE MEM_OBJECT_ALLOCATION_FAILURE
    OUT_OF_RESOURCES OUT_OF_HOST_MEMORY PROFILING_INFO_NOT_AVAILABLE MEM_COPY_OVERLAP
    IMAGE_FORMAT_MISMATCH IMAGE_FORMAT_NOT_SUPPORTED BUILD_PROGRAM_FAILURE MAP_FAILURE
    MISALIGNED_SUB_BUFFER_OFFSET EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST COMPILE_PROGRAM_FAILURE
    LINKER_NOT_AVAILABLE LINK_PROGRAM_FAILURE DEVICE_PARTITION_FAILED
    KERNEL_ARG_INFO_NOT_AVAILABLE""",
) | _numbered(
    30,
    " ".join(
        f"INVALID_{name}"
        for name in """VALUE DEVICE_TYPE PLATFORM DEVICE CONTEXT QUEUE_PROPERTIES COMMAND_QUEUE
        HOST_PTR MEM_OBJECT IMAGE_FORMAT_DESCRIPTOR IMAGE_SIZE SAMPLER BINARY BUILD_OPTIONS PROGRAM
        PROGRAM_EXECUTABLE KERNEL_NAME KERNEL_DEFINITION KERNEL ARG_INDEX ARG_VALUE ARG_SIZE
        KERNEL_ARGS WORK_DIMENSION WORK_GROUP_SIZE WORK_ITEM_SIZE GLOBAL_OFFSET EVENT_WAIT_LIST
        EVENT OPERATION GL_OBJECT BUFFER_SIZE MIP_LEVEL GLOBAL_WORK_SIZE PROPERTY IMAGE_DESCRIPTOR
        COMPILER_OPTIONS LINKER_OPTIONS DEVICE_PARTITION_COUNT PIPE_SIZE DEVICE_QUEUE
        SPEC_ID""".split()  # noqa: SIM905
    ),
)
CHANNEL_ORDERS = _numbered(
    0x10B0,
    """R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE Rx RGx RGBx DEPTH DEPTH_STENCIL sRGB sRGBx
    sRGBA sBGRA ABGR""",
)
CHANNEL_TYPES = _numbered(
    0x10D0,
    """SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555
    UNORM_INT_101010 SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16
    UNSIGNED_INT32 HALF_FLOAT FLOAT UNORM_INT24 UNORM_INT_101010_2""",
)
# The type that takes each kind, and which of width, height, depth and layers it has.
IMAGE_KINDS = {
    0x10F1: ("image2d_t", (0, 1)),
    0x10F2: ("image3d_t", (0, 1, 2)),
    0x10F3: ("image2d_array_t", (0, 1, 3)),
    0x10F4: ("image1d_t", (0,)),
    0x10F5: ("image1d_array_t", (0, 3)),
    0x10F6: ("image1d_buffer_t", (0,)),
}
HAS_HOST_DATA = 1 << 3 | 1 << 5  # CL_MEM_USE_HOST_PTR and CL_MEM_COPY_HOST_PTR
OUT_OF_ORDER = 1
MAP_READ = 1


def error_name(negated_code: int) -> str | None:
    return _ERRORS.get(negated_code, f"error -{negated_code}") if negated_code else None


def access_of(flags: int) -> str | None:
    """None where the flags name none."""
    return {1: "read-write", 2: "write-only", 4: "read-only"}.get(flags & 7)


def sampler_flags(normalized: int, addressing: int, filter: int) -> int:
    """From the host's CL_ constants to the kernel's CLK_ ones."""
    return bool(normalized) | (addressing - 0x1130) % 8 * 2 | (0x20 if filter == 0x1141 else 0x10)
