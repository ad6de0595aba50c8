"""Kernels as they stand in a text that has not been preprocessed."""

import re

from clcheck.sources import COMMENT, KERNEL_HEAD, NAMED_KERNEL

DIRECTIVE = r"#(?:.*\\\r?\n)*.*"


def has_kernel(text: str) -> bool:
    return re.search(KERNEL_HEAD, text) is not None


def kernel_names(text: str) -> list[str]:
    return re.findall(NAMED_KERNEL, text)


def kernel_offsets(text: str) -> list[int]:
    return [match.start() for match in re.finditer(KERNEL_HEAD, text)]


def has_conditional_kernel(text: str) -> bool:
    """Whether there is a kernel after an `#if`, other than in a comment or a macro."""
    if not has_kernel(text):
        return False
    code = without_comments(text)
    first = re.search(r"#[ \t]*if", code)
    return first is not None and has_kernel(re.sub(DIRECTIVE, "", code[first.start() :]))


def without_comments(text: str) -> str:
    return re.sub(COMMENT, " ", text)
