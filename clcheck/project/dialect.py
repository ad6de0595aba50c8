"""The language that one program is read in, for one target."""

from typing import NamedTuple

from clcheck.project.extensions import vendor_of

VERSIONS = {"CL1.0": 100, "CL1.1": 110, "CL1.2": 120, "CL2.0": 200, "CL3.0": 300, "CL3.1": 310}


class Dialect(NamedTuple):
    version: int = 120  # 100, 110, 120, 200, 300 or 310
    address_bits: int = 64
    extensions: frozenset[str] = frozenset()  # that the target offers
    features: frozenset[str] = frozenset()  # `__opencl_c_*`, also those that the version implies
    flags: frozenset[str] = frozenset()  # build options such as -cl-fast-relaxed-math
    macros: tuple[tuple[str, str], ...] = ()  # the target's own, such as __NV_CL_C_VERSION
    any_vendor: bool = False  # the target stands for every device, and not for one vendor's

    @property
    def generic(self) -> bool:
        """Whether a pointer with no address space is generic rather than private."""
        return "__opencl_c_generic_address_space" in self.features

    def may_have(self, extension: str) -> bool:
        """Whether a vendor's extension may exist here, though the target does not list it."""
        vendor = f"cl_{vendor_of(extension)}_"
        return self.any_vendor or any(name.startswith(vendor) for name in self.extensions)

    def meets(self, condition: str) -> bool:
        """Test a heading of the tables in `grammar`, such as "200 cl_khr_fp16|cl_khr_fp64".

        Each word must hold, by one of its alternatives: a least version, an extension, a feature,
        a build option or a macro of the target's.
        """
        return all(any(map(self.has, word.split("|"))) for word in condition.split())

    def has(self, name: str) -> bool:
        if name.isdigit():
            return self.version >= int(name)
        if name == "always" or name in self.extensions or name in self.features:
            return True
        return name in self.flags or name in dict(self.macros)


def std_name(version: int) -> str:
    """The version as `--std` spells it."""
    return f"CL{version // 100}.{version // 10 % 10}"
