"""Follows `#pragma pack`."""

from collections.abc import Container

Pack = int | None | str  # the greatest alignment, no limit, or why it is not known


class Packing:
    def __init__(self, macros: Container[str]) -> None:
        self._macros = macros
        self._limit: int | None = None
        self._saved: list[tuple[str | None, int | None]] = []
        self.doubt: str | None = None  # once the stack is not known, it never is again

    @property
    def current(self) -> Pack:
        return self.doubt or self._limit

    def follow(self, words: list[str], doubt: str | None) -> None:
        if words[:1] in (["ms_struct"], ["scalar_storage_order"], ["options"]):
            self.doubt = f"`#pragma {words[0]}` is not understood"
        if words[:2] != ["pack", "("] or "show" in words:
            return
        arguments = [word for word in words[2:] if word not in (",", ")")]
        names = [word for word in arguments if word not in ("push", "pop") and not word.isdecimal()]
        label = next(iter(names), None)
        if doubt:
            self.doubt = f"the packing before it is not known: {doubt}"
        elif label and (label in self._macros or label == arguments[0]):
            self.doubt = f"compilers differ on `{label}` in a `#pragma pack` before it"
        if not arguments:
            self._limit = None
        elif arguments[0] == "push":
            self._saved.append((label, self._limit))
        elif arguments[0] == "pop":
            while self._saved:
                name, self._limit = self._saved.pop()
                if label in (None, name):
                    break
        if arguments and arguments[-1] in ("0", "1", "2", "4", "8", "16"):
            self._limit = int(arguments[-1]) or None
