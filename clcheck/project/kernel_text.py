"""Kernels as they stand in a text that has not been preprocessed."""

import re

from clcheck.sources import COMMENT, KERNEL_HEAD, NAMED_KERNEL

DIRECTIVE = r"#(?:.*\\\r?\n)*.*"


# `STRINGIFY(`, or `const char *source = TO_STRING(`, after nothing but comments and directives.
_STRINGIFIER = (
    rf"(?:\s++|{COMMENT}|#.*)*+(?:[\w\s*:\[\]]++=\s*+)?([A-Z_]*(?:STR|SOURCE)[A-Z_]*)\s*\("
)


def stringified_from(text: str) -> int | None:
    """Where the code starts, if all of a file is the argument of a macro that makes it a string."""
    if ("STR" not in text and "SOURCE" not in text) or not (head := re.match(_STRINGIFIER, text)):
        return None
    if re.search(rf"define\s+{head[1]}\([^#\n]*\n", text):
        return None  # the file defines it as something else
    depth = 1
    code = re.sub(COMMENT, " ", text[head.end() :])
    for bracket in re.finditer("[()]", code):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            is_all = re.fullmatch(r"(?:[\s;]|#.*)*+", code[bracket.end() :])
            return head.end() if is_all and "{" in code[: bracket.start()] else None
    return None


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
