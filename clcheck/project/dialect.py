"""The language that one program is read in, for one target."""

from typing import NamedTuple


class Dialect(NamedTuple):
    version: int = 120  # 100, 110, 120, 200 or 300
    address_bits: int = 64
    extensions: frozenset[str] = frozenset()  # that the target offers
    features: frozenset[str] = frozenset()  # `__opencl_c_*`, also those that the version implies
    flags: frozenset[str] = frozenset()  # build options such as -cl-fast-relaxed-math
    macros: tuple[tuple[str, str], ...] = ()  # the target's own, such as ("__NV_CL_C_VERSION", "120")

    @property
    def generic(self) -> bool:
        """Whether a pointer with no address space is generic rather than private."""
        return "__opencl_c_generic_address_space" in self.features
