"""What is known of how a host launches a kernel.

A recorded run, the host's text and the configuration all fill in this one model, and the rules of
the `launch` family read it without knowing which did. Whatever is not known is None, and gives no
finding. Every part is a plain tuple, so a launch can be hashed, sent to a worker and used in the
key of a cache entry. Tuples of different classes compare equal, so those that have the same
fields end in a `tag`.
"""

from typing import NamedTuple

from clcheck.findings import Span


class HostValue(NamedTuple):
    """An integer that only the running host knows. Two that are equal hold the same number."""

    name: str  # as messages show it: "n", "image.shape[0]"
    identity: str = ""  # tells apart two values of one name, as before and after an assignment

    @property
    def last_name(self) -> str:
        """`rows` for `a->image.rows`."""
        return self.name.rpartition(">")[2].rpartition(".")[2]


DEVICE_MAXIMUM = "device maximum"  # the identity of the largest work-group that a driver allows


class Formula(NamedTuple):
    """Integer arithmetic on a host's values, such as `(n + 63) / 64 * 64`."""

    operator: str  # one of + - * / % << >> & min max; `/` rounds down
    left: "int | HostValue | Formula"
    right: "int | HostValue | Formula"


Number = int | HostValue | Formula | None
Sizes = tuple[Number, ...]  # one for each dimension of the launch


def known_sizes(sizes: Sizes | None) -> tuple[int, ...] | None:
    """The sizes, if each of them is a plain number."""
    numbers = tuple(size for size in sizes or () if isinstance(size, int))
    return numbers if sizes and len(numbers) == len(sizes) else None


class Member(NamedTuple):
    name: str
    offset: int
    type: "DataType"


class DataType(NamedTuple):
    """How the host lays out one value: a C type or a numpy dtype."""

    name: str  # as the host spells it: "cl_int", "float64"
    kind: str  # int, uint, float, bool, complex, record, or bytes for untyped storage
    size: int  # of the whole, in bytes
    length: int = 1  # the lanes of a vector, or the elements of an array
    members: tuple[Member, ...] = ()  # of a record


class Scalar(NamedTuple):
    """A number, a vector or a struct that is passed by value."""

    size: int | None = None  # in bytes
    type: DataType | None = None
    value: Number | float = None
    data: bytes | None = None  # as recorded; the parameter's type gives them their meaning
    several: bool = False  # it may be an array of `type`, as `numpy.int32(x)` is for a tuple


class LocalMemory(NamedTuple):
    """A size with no value. `clSetKernelArg` also takes that for a null buffer."""

    size: Number = None  # in bytes
    tag: str = "local"


class Buffer(NamedTuple):
    """A buffer, a sub-buffer or an SVM allocation, as it is when the launch is enqueued."""

    identity: str | None = None  # of the allocation; arguments that share one may overlap
    size: Number = None  # in bytes, from `origin` on
    origin: Number = 0  # where in the allocation it starts, in bytes
    access: str | None = None  # what its flags allow kernels: read-write, read-only or write-only
    element: DataType | None = None  # what the host last put into it, or declared it to hold
    shape: Sizes | None = None  # of the host's array, in elements
    strides: Sizes | None = None  # of the host's array, in bytes
    initialized: Number = None  # no byte from this offset on has ever been written
    created: Span | None = None
    filled: Span | None = None  # where the host gave it `element`
    overwritten: bool = False  # an earlier launch may have put another type into it since
    read_as: DataType | None = None  # what the host takes out of it after this launch
    read_back: Span | None = None  # where it does
    handle_size: int | None = None  # that the host gave in place of `sizeof(cl_mem)`


class Image(NamedTuple):
    identity: str | None = None
    kind: str | None = None  # the type that takes it: "image2d_t", ...
    size: Sizes | None = None  # in pixels, and last the layers of an array
    channel_order: str | None = None  # "CL_RGBA", ...
    channel_type: str | None = None  # "CL_UNORM_INT8", ...
    access: str | None = None
    created: Span | None = None


class Sampler(NamedTuple):
    flags: int | None = None  # the CLK_ constants that would declare it in a kernel
    tag: str = "sampler"


class NullPointer(NamedTuple):
    size: int | None = None  # that the host gave with it, in bytes
    tag: str = "null"


ArgumentValue = Scalar | LocalMemory | Buffer | Image | Sampler | NullPointer | None


class Argument(NamedTuple):
    position: int
    value: ArgumentValue = None
    text: str = ""  # the host's expression, such as "height"
    span: Span | None = None  # where the host sets it
    error: str | None = None  # what the driver answered, if not success: "CL_INVALID_ARG_SIZE"
    conditional: bool = False  # the host may not have set it


class DeviceLimits(NamedTuple):
    """Of the device that a recorded launch went to."""

    name: str = ""
    work_group_size: int | None = None
    work_item_sizes: tuple[int, ...] = ()  # the most in each dimension of a work-group
    local_memory: int | None = None  # in bytes
    constant_memory: int | None = None  # in bytes


class Launch(NamedTuple):
    local_size: Sizes | None = None
    num_groups: Sizes | None = None  # the configuration states this, and hosts `global_size`
    global_size: Sizes | None = None
    global_offset: Sizes | None = None  # () if the host passes none
    driver_picks_local_size: bool = False  # the host passes none
    sub_group_size: int | None = None
    kernel: str = ""
    arguments: tuple[Argument, ...] = ()  # in the order in which they are set
    all_arguments_seen: bool = False  # so one that is not among them was never set
    times: int = 1  # how often a recorded run made it
    span: Span | None = None  # where the host enqueues it
    error: str | None = None  # what the driver answered, if not success
    enqueued: bool = True  # False for arguments that were set with no launch seen after them
    device: DeviceLimits | None = None
    kernel_work_group_size: int | None = None  # CL_KERNEL_WORK_GROUP_SIZE on that device
    assumptions: tuple[str, ...] = ()  # the configuration's, each as in a `clcheck: assume` comment
    # Unknown sizes that the host tests as in `if (n % 64)`. It may refuse the values that are no
    # multiple.
    round_values: tuple[HostValue, ...] = ()
    # Unknown sizes that it compares with constants or each other, as in `if (rows == cols)`.
    limited_values: tuple[HostValue, ...] = ()

    def under(self, over: "Launch") -> "Launch":
        """The sizes that either states; where both do, `over` wins."""
        return Launch(
            over.local_size or self.local_size,
            over.num_groups or self.num_groups,
            sub_group_size=over.sub_group_size or self.sub_group_size,
            assumptions=tuple(dict.fromkeys(self.assumptions + over.assumptions)),
        )

    def argument(self, position: int) -> Argument | None:
        """The last one that was set there."""
        return next((a for a in reversed(self.arguments) if a.position == position), None)


class KernelRequest(NamedTuple):
    """The host asks a program for a kernel by its name."""

    name: str
    span: Span | None = None
    error: str | None = None  # what the driver answered, if not success


class Use(NamedTuple):
    """One use of a buffer, or of a host array that a transfer is given."""

    action: str  # launch, read, write, fill, copy, map, or host for the host's own code
    span: Span | None = None
    writes: bool | None = None  # None for a launch, where the kernel's text decides
    kernel: str = ""
    position: int | None = None  # of the kernel's argument
    elsewhere: bool = False  # the kernel is one of another program
    text: str = ""  # what the host calls the buffer or the array


class Hazard(NamedTuple):
    """Two uses of the same memory, of which the first need not be over when the second starts."""

    kind: str  # mapped, two-queues, out-of-order or unfinished-transfer
    first: Use
    second: Use
    source: Use | None = None  # the launch whose results an unfinished read is fetching


class FailedCall(NamedTuple):
    """A call that is neither a launch nor an argument, and that failed or is sure to."""

    call: str  # "clEnqueueReadBuffer"
    error: str  # "CL_INVALID_VALUE"
    span: Span | None = None
    reason: str = ""


class HostUse(NamedTuple):
    """All that a host is known to do with one program."""

    launches: tuple[Launch, ...] = ()
    requests: tuple[KernelRequest, ...] = ()
    recorded: bool = False  # the kernels that it did not launch are not judged
    all_launches_seen: bool = False  # so the analyses need not consider any other
    hazards: tuple[Hazard, ...] = ()
    failures: tuple[FailedCall, ...] = ()
    unknown_options: bool = False  # it may build with options that `Program.options` lacks
