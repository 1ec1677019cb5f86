"""Writes the C++ file that holds a folder's kernels: embed_kernels.py FOLDER OUTPUT [FATBIN]."""

import sys
from pathlib import Path

BYTES_PER_LINE = 32


def definition(image: bytes) -> str:
    """A string literal, which compiles far faster than a list of numbers."""
    lines = (
        image[start : start + BYTES_PER_LINE] for start in range(0, len(image), BYTES_PER_LINE)
    )
    literal = "\n".join('"' + "".join(f"\\x{byte:02x}" for byte in line) + '"' for line in lines)
    return f"alignas(16) static const char image[] =\n{literal};\n"


def main() -> None:
    folder = sys.argv[1]
    output, *fatbin = (Path(argument) for argument in sys.argv[2:])
    image = definition(fatbin[0].read_bytes()) if fatbin else "constexpr void* image = nullptr;\n"
    output.write_text(
        f"namespace weft::{folder} {{\n{image}extern const void* const kernel_image = image;\n}}\n"
    )


if __name__ == "__main__":
    main()
