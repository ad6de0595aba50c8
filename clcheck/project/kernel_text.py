"""Kernels as they stand in a text that has not been preprocessed."""

import re
from collections.abc import Iterator

DIRECTIVE = r"#(?:.*\\\r?\n)*.*"
# Also under a macro's name, such as `KERNEL_FQ void`, and with `#endif` or comments in between.
_GAP = r"(?:\s|(?:#|//).*|/\*[^*]{0,400}\*/)"
_KERNEL = (
    rf"(?:kernel|KERNEL)\w*+{_GAP}++(?:[\w$]++\s*+(?:\([^;{{}}]{{0,400}}\))?{_GAP}*+){{0,3}}?void\b"
)
_NAME = rf"(?:{_GAP}|__attribute__\s*\(\([^;{{}}]{{0,200}}?\)\)+)*+(\w+)\s*\("


def has_kernel(text: str) -> bool:
    return re.search(_KERNEL, text) is not None


def kernel_names(text: str) -> list[str]:
    return re.findall(_KERNEL + _NAME, text)


def kernel_heads(code: str) -> Iterator[tuple[str, str]]:
    """The name and the parameters' text of each kernel, in code that has no comments."""
    for match in re.finditer(_KERNEL + _NAME, code):
        rest = re.compile(r"(?:\$\{\w*\}|[^;{])*+").match(code, match.end())
        assert rest
        yield match[1], rest[0].rpartition(")")[0]


def has_conditional_kernel(text: str) -> bool:
    """Whether there is a kernel after an `#if`, other than in a comment or a macro."""
    if not has_kernel(text):
        return False
    code = without_comments(text)
    first = re.search(r"#[ \t]*if", code)
    return first is not None and has_kernel(re.sub(DIRECTIVE, "", code[first.start() :]))


def without_comments(text: str) -> str:
    return re.sub(r"//.*|/\*(?s:.*?)(?:\*/|\Z)", " ", text)
