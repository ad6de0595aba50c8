"""The constants of the headers that are not read."""

READ_WRITE, WRITE_ONLY, READ_ONLY, USE_HOST_PTR, ALLOC_HOST_PTR, COPY_HOST_PTR = 1, 2, 4, 8, 16, 32
MAP_READ = OUT_OF_ORDER = 1

CONSTANTS = {
    **dict.fromkeys(("NULL", "nullptr", "false", "FALSE", "CL_FALSE", "CL_NON_BLOCKING"), 0),
    **dict.fromkeys(("true", "TRUE", "CL_TRUE", "CL_BLOCKING"), 1),
    "CL_SUCCESS": 0,
    "CL_MEM_READ_WRITE": READ_WRITE,
    "CL_MEM_WRITE_ONLY": WRITE_ONLY,
    "CL_MEM_READ_ONLY": READ_ONLY,
    "CL_MEM_USE_HOST_PTR": USE_HOST_PTR,
    "CL_MEM_ALLOC_HOST_PTR": ALLOC_HOST_PTR,
    "CL_MEM_COPY_HOST_PTR": COPY_HOST_PTR,
    "CL_MEM_HOST_WRITE_ONLY": 128,
    "CL_MEM_HOST_READ_ONLY": 256,
    "CL_MEM_HOST_NO_ACCESS": 512,
    "CL_MAP_READ": MAP_READ,
    "CL_MAP_WRITE": 2,
    "CL_MAP_WRITE_INVALIDATE_REGION": 4,
    "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE": OUT_OF_ORDER,
    "CL_QUEUE_PROFILING_ENABLE": 2,
    "CL_QUEUE_PROPERTIES": 0x1093,
    "CHAR_BIT": 8,
    "INT_MAX": (1 << 31) - 1,
    "UINT_MAX": (1 << 32) - 1,
    "SIZE_MAX": (1 << 64) - 1,
}

# The classes of opencl.hpp, which a host may name without `cl::`.
BINDING_CLASSES = frozenset(
    [
        "Buffer",
        "CommandQueue",
        "EnqueueArgs",
        "Event",
        "Image",
        "Image1D",
        "Image2D",
        "Image3D",
        "ImageFormat",
        "Kernel",
        "KernelFunctor",
        "LocalSpaceArg",
        "Memory",
        "NDRange",
        "Program",
        "Sampler",
        "Sources",
        "make_kernel",
    ]
)
