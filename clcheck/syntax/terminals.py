"""Which terminal of the grammar a token is."""

from functools import cache

from clcheck.syntax import tables
from clcheck.syntax.tokens import is_identifier

NAME, TYPE_NAME = 0, 1  # the tables put these two first
OFF_GRAMMAR = -1  # pragmas, `__extension__` and stray characters

IMAGE_TYPES = frozenset(
    f"image{shape}_t"
    for shape in [
        "1d",
        "1d_array",
        "1d_buffer",
        "2d",
        "2d_array",
        "2d_depth",
        "2d_array_depth",
        "2d_msaa",
        "2d_array_msaa",
        "2d_msaa_depth",
        "2d_array_msaa_depth",
        "3d",
    ]
)

_WORDS = {
    "BASIC_TYPE": "void char short int long float double half bool _Bool signed __signed "
    f"__signed__ unsigned __int128 _Float16 _Complex {' '.join(IMAGE_TYPES)}",
    "QUALIFIER": "const __const __const__ volatile __volatile __volatile__ restrict __restrict "
    "__restrict__ global __global local __local constant __constant private __private generic "
    "__generic read_only __read_only write_only __write_only read_write __read_write",
    "STORAGE": "typedef extern static auto register inline __inline __inline__ kernel __kernel "
    "_Noreturn",
    "CONSTANT": "true false",
    "ASSIGN_OP": "+= -= *= /= %= &= |= ^= <<= >>=",
    "TYPE_QUERY": "sizeof _Alignof __alignof __alignof__ vec_step",
    "REINTERPRET": "__builtin_astype __builtin_convertvector",
    "typeof": "__typeof __typeof__",
    "asm": "__asm __asm__",
    "__attribute__": "__attribute",
    "{": "<%",
    "}": "%>",
    "[": "<:",
    "]": ":>",
}


class Terminals(dict[str, int]):
    """By token. Any identifier that is no keyword is a NAME here."""

    def __init__(self, version: int) -> None:
        grammar = tables.load()
        self.number = {name: at for at, name in enumerate(grammar.symbols[: grammar.terminals])}
        self.update((name, at) for name, at in self.number.items() if not name.isupper())
        for name, words in _WORDS.items():
            self.update(dict.fromkeys(words.split(), self.number[name]))
        self["__extension__"] = OFF_GRAMMAR
        # GNU's two plain words are keywords only where no declaration has taken them.
        del self["typeof"], self["asm"]
        if version >= 200:
            self["pipe"] = self.number["QUALIFIER"]
        self.keywords = frozenset(filter(is_identifier, self))

    def __missing__(self, text: str) -> int:
        if is_identifier(text):
            kind = NAME
        elif text.startswith("#"):
            kind = OFF_GRAMMAR
        elif text[0] in "0123456789." or (text[-1] == "'" and len(text) > 1):
            kind = self.number["CONSTANT"]
        else:
            kind = self.number["STRING"] if text[-1] == '"' and len(text) > 1 else OFF_GRAMMAR
        if len(self) < 500_000:
            self[text] = kind
        return kind


terminals = cache(Terminals)
