"""The records of a process's log, which the layer and the pyopencl hook write.

A record is a head, some 64-bit words, and bytes padded to a multiple of 8. A log lives only as long
as one `clcheck run`, so it has no version. An error is the negated code, and 0 is success.
"""

import struct
from enum import IntEnum, auto

FOLDER_VARIABLE = "CLCHECK_RECORD_FOLDER"
LAYER_VARIABLE = "CLCHECK_RECORD_LAYER"

HEAD = struct.Struct("=IHHII")  # the whole size, the kind, how many words, the site, how many bytes
UNKNOWN = 2**64 - 1
PYTHON_SITE = 1 << 31  # set in the numbers that the hook gives to its sites
# An event is named by how many were made since, or, with this bit set, by its number from 1.
BY_NUMBER = 1 << 63
RECENT = 1 << 10  # the oldest event that is named by its age
HISTORY = 1 << 16  # the furthest that a REPEAT reaches back

# What DEVICE_INFO holds, by the number that OpenCL gives to the query.
DEVICE_FACTS = {
    0x1004: "max_work_group_size",
    0x1005: "max_work_item_sizes",
    0x100D: "address_bits",
    0x1016: "image_support",
    0x1017: "max_parameter_size",
    0x1020: "max_constant_buffer_size",
    0x1021: "max_constant_args",
    0x1023: "local_mem_size",
    0x102B: "name",
    0x102C: "vendor",
    0x102D: "driver_version",
    0x102F: "version",
    0x1030: "extensions",
}
PLATFORM_NAME = 0x0902


class Kind(IntEnum):
    """In the order of `enum kind` in `../layer/log.h`. Each comment lists the words; the bytes."""

    PROCESS = 1  # id, how much of its parent's log came before the fork; the name of that log
    REPEAT = auto()  # period, count: so many records, each equal to the one `period` before it
    LOST = auto()  # nothing more could be written
    SITE = auto()  # number, return addresses; the file of each, or a Python site as JSON
    FAILED = auto()  # how far back its command is or 0, error, group limit, local bytes; function
    EXTENSION = auto()  # 0; the name of a function that the host fetched
    DEVICE_INFO = auto()  # device, query; the answer
    QUEUE = auto()  # queue, device, properties
    SOURCE = auto()  # program, index; one of its strings
    BINARY = auto()  # program
    BUILD = auto()  # program, whether it is only compiled; options, NUL, working folder
    HEADER = auto()  # program, the header's program; its name
    LINK = auto()  # program, index, an input
    BUILD_LOG = auto()  # program, device, error; the log
    KERNEL = auto()  # kernel, program, error; its name
    CLONE = auto()  # kernel, the original
    ARGUMENT = auto()  # kernel, position, size, whether it has a value, error; the value
    SVM_ARGUMENT = auto()  # kernel, position, address, error
    BUFFER = auto()  # memory, flags, size
    SUB_BUFFER = auto()  # memory, parent, flags, origin, size
    IMAGE = auto()  # memory, flags, order, type, kind, width, height, depth, layers, parent
    FOREIGN = auto()  # memory that others may have filled, and perhaps its flags and size
    SAMPLER = auto()  # sampler, normalized, addressing, filter
    RETAIN = auto()  # memory
    RELEASE = auto()  # memory
    SVM_ALLOC = auto()  # address, flags, size
    SVM_FREE = auto()  # address
    # Commands start with: queue, whether it blocks, whether it makes an event. Their bytes are the
    # events that they wait for.
    LAUNCH = auto()  # kernel, dimensions, 3 offsets, 3 global sizes, 3 local sizes
    TRANSFER = auto()  # from, offset, to, offset, size; 0 is the host
    MAP = auto()  # memory, flags, offset, size, address
    UNMAP = auto()  # memory, address
    MARKER = auto()  # 0
    BARRIER = auto()  # 0
    FINISH = auto()  # queue
    WAIT = auto()  # ; events
    # Only the hook writes the rest.
    ARRAY = auto()  # memory, which now holds the array of this record's site
    DECLARED_TYPES = auto()  # kernel, how many values a call takes; the types are its site's
    REFUSED_CALL = auto()  # kernel, how many parameters it has; the arguments are its site's
    HOOK_ERROR = auto()  # ; what went wrong
