"""Finds the main loops in a GPU's machine code."""

import importlib.util
import re
import subprocess
from collections import Counter
from pathlib import Path


def _listing(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _busiest_loop(instructions, jumps, matrix_prefix):
    """`jumps` are pairs of positions, from and to. Returns how often each instruction occurs."""
    loops = [instructions[start : end + 1] for end, start in jumps if start <= end]
    return Counter(
        max(loops, key=lambda loop: sum(each.startswith(matrix_prefix) for each in loop))
    )


def nvidia_main_loop(cubin, matrix_prefix="HMMA"):
    """Of the loops in a cubin, the one with the most matrix instructions."""
    (folder,) = importlib.util.find_spec("nvidia").submodule_search_locations
    (disassembler,) = Path(folder).glob("*/bin/nvdisasm")
    instructions, labels, jumps = [], {}, []
    for line in _listing(disassembler, "-c", cubin).splitlines():
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(instructions)
        elif found := re.match(r"\s+/\*\w+\*/\s+(?:@!?\w+ )?(\w+)", line):
            target = re.search(r"\.L_x_\d+", line)
            if found[1] == "BRA" and target and target[0] in labels:
                jumps.append((len(instructions), labels[target[0]]))
            instructions.append(found[1])
    return _busiest_loop(instructions, jumps, matrix_prefix)


def amd_main_loop(code_object, matrix_prefix):
    pattern = r"^\t(\w+) *(\S*).*// ([0-9A-F]+):"
    lines = re.findall(pattern, _listing("llvm-objdump-19", "-d", code_object), re.MULTILINE)
    positions = {int(address, 16): i for i, (_, _, address) in enumerate(lines)}
    # A branch counts words from the next instruction, as an unsigned 16-bit number.
    jumps = [
        (i, positions[int(address, 16) + 4 + 4 * (int(distance) - 65536)])
        for i, (name, distance, address) in enumerate(lines)
        if "branch" in name and int(distance) >= 32768
    ]
    return _busiest_loop([name for name, _, _ in lines], jumps, matrix_prefix)
