"""The bits of a sampler, as grammar/macros.txt defines them."""

NORMALIZED, MODE, NEAREST, LINEAR = 0x1, 0xE, 0x10, 0x20
NONE, CLAMP_TO_EDGE, CLAMP, REPEAT, MIRRORED_REPEAT = 0, 2, 4, 6, 8
CLAMPING = (NONE, CLAMP_TO_EDGE, CLAMP)


def flaw(bits: int) -> tuple[str, str] | None:
    """Why no read may use a sampler, and the remedy."""
    if bits & NEAREST and bits & LINEAR:
        return "this sampler has two filter modes", "keep one of them"
    if bits & MODE > MIRRORED_REPEAT:
        return "this sampler has two address modes", "keep one of them"
    if bits & MODE not in CLAMPING and not bits & NORMALIZED:
        mode = "CLK_ADDRESS_REPEAT" if bits & MODE == REPEAT else "CLK_ADDRESS_MIRRORED_REPEAT"
        return (
            f"`{mode}` is undefined with unnormalized coordinates",
            "use `CLK_NORMALIZED_COORDS_TRUE`, or clamp and wrap the coordinates yourself",
        )
    return None
