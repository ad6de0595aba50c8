"""What the name of an argument says of its role."""

import re

OFFSETS = frozenset(("offset", "off", "offs", "ofs", "start"))
STRIDES = frozenset(("stride", "step", "pitch", "ld", "inc"))
LENGTHS = frozenset(
    ("n", "m", "count", "cnt", "len", "length", "size", "sz", "total", "elements", "elems", "items")
) | {
    "width",
    "height",
    "depth",
    "w",
    "h",
    "rows",
    "cols",
    "columns",
    "dim",
    "dims",
    "nx",
    "ny",
    "nz",
}
_LAST = frozenset(
    ("max", "last", "end", "stop", "to", "hi", "high", "upper", "right", "bottom", "top", "limit")
) | {"bound", "minus", "index", "idx", "id", "pos", "radius", "half", "order", "degree"}
_AXES = (
    ("width", "height", "depth"),
    ("cols", "rows"),
    ("w", "h", "d"),
    ("x", "y", "z"),
    ("nx", "ny", "nz"),
    ("0", "1", "2", "3"),
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def words_of(name: str) -> list[str]:
    """`srcInfo.row_step` has src, info, row and step."""
    return [word.lower() for word in _WORD.findall(name)]


def role_of(name: str) -> frozenset[str] | None:
    """`OFFSETS`, `STRIDES` or `LENGTHS`. A name for a last index, as `max_n`, is no length."""
    words = words_of(name)
    if re.fullmatch("ld[a-z]", name.lower()):
        return STRIDES
    if any(word.startswith("offset") for word in words):
        return OFFSETS
    for role in (OFFSETS, STRIDES):
        if not role.isdisjoint(words):
            return role
    counts = not LENGTHS.isdisjoint(words) or any(word.startswith("num") for word in words)
    return LENGTHS if counts and _LAST.isdisjoint(words) else None


def may_be_last_index(name: str) -> bool:
    """`max_x`, `stop` and `x1` may be the last index, and then `x <= max_x` is right."""
    if role_of(name) is LENGTHS:
        return False
    return not _LAST.isdisjoint(words_of(name)) or bool(re.search(r"(?i)max|end|^[a-z]\d?$", name))


def is_named_for(name: str, buffer: str) -> bool:
    """As `src_offset` is for `srcptr`, and `lda` for `A`."""
    role = role_of(name) or ()
    stem = "".join(word for word in words_of(re.sub("(?i)^ld(?=.$)", "", name)) if word not in role)
    whole = "".join(words_of(buffer))
    return bool(stem) and stem in (whole, re.sub(r"(ptr|buffer|buf|data|gm)$", "", whole))


def along_other_axis(name: str, steps: int) -> str | None:
    """The name that an extent would have so many dimensions on: `height` for `width` and 1."""
    for match in reversed(list(_WORD.finditer(name))):
        word = match[0]
        for axes in _AXES:
            if word.lower() in axes and 0 <= (at := axes.index(word.lower()) + steps) < len(axes):
                other = axes[at].upper() if word.isupper() else axes[at]
                other = other.title() if word.istitle() else other
                return name[: match.start()] + other + name[match.end() :]
    return None
