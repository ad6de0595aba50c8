"""Kernels that a program lacks, and calls that the driver refused."""

import re
from collections.abc import Iterator

from clcheck.catalogue import did_you_mean
from clcheck.checks.launch.calls import (
    AFTER_OTHERS,
    KernelCall,
    answered,
    extent,
    kernels_by_name,
    on_host,
)
from clcheck.checks.launch.fit import described
from clcheck.checks.registry import Context, rule
from clcheck.findings import Span
from clcheck.project.launches import Argument, FailedCall, Image, KernelRequest
from clcheck.project.policy import stops_reading
from clcheck.project.program import PLACEHOLDER
from clcheck.semantics import types as t
from clcheck.semantics.suggestions import looks_like_macro
from clcheck.semantics.tree import Variable
from clcheck.syntax.problems import Problem

_MEANINGS = {
    "CL_INVALID_ARG_SIZE": "the size is not that of the parameter's type",
    "CL_INVALID_ARG_VALUE": "the value is not of the kind that the parameter takes",
    "CL_INVALID_MEM_OBJECT": "a buffer or an image was released, never made, or is of another kind",
    "CL_INVALID_SAMPLER": "the sampler was released, or never made",
    "CL_INVALID_KERNEL_ARGS": "an argument is not set",
    "CL_INVALID_WORK_DIMENSION": "a launch has one, two or three dimensions",
    "CL_INVALID_GLOBAL_WORK_SIZE": "each global size must be at least 1, and fit a `size_t`",
    "CL_INVALID_GLOBAL_OFFSET": "offset and global size together do not fit a `size_t`",
    "CL_INVALID_WORK_GROUP_SIZE": "the local size must be at least 1, divide the global size, "
    "and be within CL_KERNEL_WORK_GROUP_SIZE",
    "CL_INVALID_WORK_ITEM_SIZE": "the local size is beyond CL_DEVICE_MAX_WORK_ITEM_SIZES",
    "CL_INVALID_PROGRAM_EXECUTABLE": "the program was not built for this device",
    "CL_INVALID_CONTEXT": "the objects belong to different contexts",
    "CL_INVALID_EVENT_WAIT_LIST": "an event was released, or the list and its length disagree",
    "CL_INVALID_BUFFER_SIZE": "a buffer's size must be from 1 to CL_DEVICE_MAX_MEM_ALLOC_SIZE",
    "CL_INVALID_HOST_PTR": "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, "
    "and only with those",
    "CL_MISALIGNED_SUB_BUFFER_OFFSET": "a sub-buffer must start at a multiple of "
    "CL_DEVICE_MEM_BASE_ADDR_ALIGN",
    "CL_MEM_COPY_OVERLAP": "the source and the target overlap",
    "CL_IMAGE_FORMAT_NOT_SUPPORTED": "the device lacks the image's format",
    "CL_MEM_OBJECT_ALLOCATION_FAILURE": "the device's memory is full",
    "CL_OUT_OF_RESOURCES": "the kernel needs too many registers or too much local memory for "
    "this local size, or an earlier kernel went outside a buffer",
}
_CHECK_THE_CALL = "mend the call, or ignore this finding if the host expects the error"


def _may_have(name: str, ctx: Context) -> bool:
    """Whether the host's real build may have a kernel that was not seen here."""
    if any(stops_reading(it.rule) or it.rule == "undefined-macro" for it in ctx.unit.findings):
        return True
    names = ctx.shared(kernels_by_name)
    if not names or any(PLACEHOLDER in it or looks_like_macro(it) for it in names):
        return True
    if not ctx.program.host.unknown_options:
        return False
    # Under other options, an `#if` may switch it on, or a macro may give a kernel this name.
    named_by_macro = any(ctx.stream.written(it.prototype) is None for it in names.values())
    word = re.compile(rf"\b{re.escape(name)}\b")
    return named_by_macro or any(
        word.search(file.text) or "##" in file.text for file in ctx.stream.files.values()
    )


@rule("unknown-kernel", KernelRequest)
def unknown_kernel(request: KernelRequest, ctx: Context) -> Iterator[Problem]:
    kernels, name = ctx.shared(kernels_by_name), request.name
    refused = request.error == "CL_INVALID_KERNEL_NAME"
    if name in kernels or (not refused and (request.error or _may_have(name, ctx))):
        return
    message = answered(f"the program has no kernel `{name}`", request.error)
    # A kernel that the host launches under its own name is not the one that it means here.
    launched = {launch.kernel for launch in ctx.program.host.launches}
    spare = [it for it in kernels if it not in launched] or list(kernels)
    hint = did_you_mean(name, spare)
    if function := ctx.unit.functions.get(name):
        near, help = function, "declare it `__kernel`"
        note = f"`{name}` is not a kernel"
    elif kernels:
        near = kernels[hint.split("`")[1] if hint else spare[0]]
        listed = ", ".join(f"`{it}`" for it in list(kernels)[:8]) + ", ..." * (len(kernels) > 8)
        help, note = hint or f"its kernels are {listed}", f"kernel `{near.name}` is declared here"
    else:
        yield Problem(request.span or Span(ctx.stream.path), message, "it has no kernels at all")
        return
    yield on_host(request.span, (near.prototype, note), message, help)


def _why(argument: Argument, parameter: Variable) -> str:
    image, type = argument.value, parameter.type
    access = image.access if isinstance(image, Image) else None
    if isinstance(type, t.Image) and access not in (
        None,
        "read-write",
        type.access.replace("_", "-"),
    ):
        return f"the image is {access}, and the parameter `{type.access}`"
    meaning = _MEANINGS.get(argument.error or "", "it was refused")
    given = f", and the host passes {described(argument)}" if argument.value else ""
    return f"{meaning}; it is a `{type}`{given}"


@rule("failed-call", AFTER_OTHERS)
def failed_launch(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    """Only what no other rule has explained."""
    launch = call.launch
    said = " ".join(fault.message for fault in call.faults)
    refused = [argument for argument in launch.arguments if argument.error]
    for argument in refused:
        # A host that tries one size and then another has dealt with the first error.
        if call.arguments[argument.position] is argument and "the driver answered" not in said:
            known = 0 <= argument.position < len(call.kernel.parameters)
            parameter = call.kernel.parameters[argument.position] if known else None
            what = call.name(parameter) if parameter else f"argument {argument.position}"
            why = f": {_why(argument, parameter)}" if parameter else ""
            message = f"setting {what} failed with {argument.error}{why}"
            yield call.problem(parameter, message, _CHECK_THE_CALL, argument)
    follows = launch.error == "CL_INVALID_KERNEL_ARGS" and refused
    if launch.error and launch.error not in said and not follows:
        sizes = [
            f"{kind} size {extent(size)}"
            for kind, size in (("global", launch.global_size), ("local", launch.local_size))
            if size
        ]
        message = f"the launch of kernel `{launch.kernel}`"
        message += f" with {' and '.join(sizes)}" * bool(sizes) + f" failed with {launch.error}"
        meaning = _MEANINGS.get(launch.error)
        yield call.problem(None, f"{message}: {meaning}" if meaning else message, _CHECK_THE_CALL)


@rule("failed-call", KernelRequest)
def failed_request(request: KernelRequest, ctx: Context) -> Iterator[Problem]:
    lacking = request.name not in ctx.shared(kernels_by_name)
    if request.error and not (lacking and request.error == "CL_INVALID_KERNEL_NAME"):
        call = f"creating kernel `{request.name}`"
        yield from failed_call(FailedCall(call, request.error, request.span), ctx)


@rule("failed-call", FailedCall)
def failed_call(failure: FailedCall, ctx: Context) -> Iterator[Problem]:
    verb = "failed" if ctx.program.host.recorded else "fails"
    message = f"{failure.call} {verb} with {failure.error}"
    reason = failure.reason or _MEANINGS.get(failure.error)
    where = failure.span or Span(ctx.stream.path)
    yield Problem(where, f"{message}: {reason}" if reason else message, _CHECK_THE_CALL)
