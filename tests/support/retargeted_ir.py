"""Runs the LLVM IR that became PTX on the mock driver, compiled for the host instead.

The IR is kept as it is, but each of NVVM's intrinsics becomes a call into emulator/device/nvvm.h.
The result is CUDA source in name only: the host's assembly, and a wrapper for each kernel.
"""

import re
import subprocess
from pathlib import Path

_DECLARATION = re.compile(r"^declare (.*) @llvm\.nvvm\.([\w.]+)\((.*)\).*$", re.MULTILINE)
_KERNEL = re.compile(r"^define .*@(kernel_\d+)\((.*)\) .*\{$", re.MULTILINE)
_TYPE = re.compile(r"\{[^}]*\}|<[^>]*>|ptr(?: addrspace\(\d\))?|\b(?:void|float|i\d+)\b")
_DP4A = re.compile(r'asm "dp4a\.s32\.s32[^"]*", "[^"]*"')
# A kernel's own shared arrays, named as the mock driver finds and spoils them.
_SHARED = re.compile(r"@(kernel_\d+)_shared([\w.]+)")


def _bridge(match):
    """Defines an intrinsic as a call that passes its operands in slots of 8 bytes."""
    result = _TYPE.findall(re.sub(r"range\([^)]*\)", "", match[1]))[-1]
    types = [_TYPE.search(each)[0] for each in match[3].split(",") if each]
    helper = "nvvm_" + match[2].replace(".", "_")
    parameters = ", ".join(f"{kind} %a{i}" for i, kind in enumerate(types))
    lines = [
        f"define internal {result} @nvvm.{match[2]}({parameters}) noinline {{",
        "%slots = alloca [10 x i64], align 16",
        "%result = alloca [4 x i32], align 16",
    ]
    for i, kind in enumerate(types):
        lines += [
            f"%p{i} = getelementptr i64, ptr %slots, i32 {i}",
            f"store {kind} %a{i}, ptr %p{i}",
        ]
    lines += [
        "%caller = call ptr @llvm.returnaddress(i32 0)",
        "%line = ptrtoint ptr %caller to i32",
        f"call void @{helper}(ptr %slots, ptr %result, i32 %line)",
        "ret void" if result == "void" else f"%y = load {result}, ptr %result\nret {result} %y",
        f"}}\ndeclare hidden void @{helper}(ptr, ptr, i32)",
    ]
    return "\n".join(lines)


def _for_the_host(ir):
    ir = re.sub(r"^target (triple|datalayout).*\n", "", ir, flags=re.MULTILINE)
    # It only holds such values, which x86 would convert as it passes them.
    ir = re.sub(r"\bbfloat\b", "i16", ir)
    if _DP4A.search(ir):
        ir = _DP4A.sub("@llvm.nvvm.dp4a", ir) + "declare i32 @llvm.nvvm.dp4a(i32, i32, i32)\n"
    ir = _DECLARATION.sub(_bridge, ir).replace("@llvm.nvvm.", "@nvvm.").replace("ptx_kernel ", "")
    ir = re.sub(
        r"^@dynamic_shared = .*",
        "@dynamic_shared = internal addrspace(3) global [101376 x i8] undef, align 16",
        ir,
        flags=re.MULTILINE,
    )
    ir = _SHARED.sub(lambda match: f"@_ZZ{len(match[1])}{match[1]}_{match[2]}", ir)
    return re.sub(r"@(kernel_\d+)\b", r"@retargeted_\1", ir)


def _wrapper(name, parameters, ptx):
    threads = re.search(rf"\.entry {name}\(.*?\.maxntid (\d+)", ptx, re.DOTALL)[1]
    types = re.findall(r"(?:^|, )(ptr|i32) ", re.sub(r"\([^@%]*?\)", "", parameters))
    listed = ", ".join(
        f"{'char*' if kind == 'ptr' else 'int'} p{i}" for i, kind in enumerate(types)
    )
    passed = ", ".join(f"p{i}" for i in range(len(types)))
    return (
        f'extern "C" void retargeted_{name}({listed});\n'
        f'extern "C" __global__ void __launch_bounds__({threads})\n'
        f"{name}({listed}) {{ retargeted_{name}({passed}); }}\n"
    )


def retarget(tenon, folder):
    """Writes X.cu beside each X.ptx that `--dump-code` left, and tells the mock driver of them."""
    cache = (tenon.binary.parent.parent / "contrib/nvptx/CMakeCache.txt").read_text()
    prefix = Path(re.search(r"^LLVM_DIR:PATH=(.*)", cache, re.MULTILINE)[1]).resolve().parents[2]
    llc = [prefix / "bin/llc", "-O0", "-relocation-model=pic", "-mcpu=native", "-o", "-"]
    for source, path in zip(sorted(folder.glob("*.ll")), sorted(folder.glob("*.ptx")), strict=True):
        ir, ptx = source.read_text(), path.read_text()
        assembly = subprocess.check_output(llc, input=_for_the_host(ir), text=True)
        assembly = re.sub(r"^\s*\.(file|ident|addrsig).*\n", "", assembly, flags=re.MULTILINE)
        # Its labels would clash with those of the compiler that includes it.
        assembly = assembly.replace(".L", ".Lir")
        wrappers = "".join(_wrapper(*kernel, ptx) for kernel in _KERNEL.findall(ir))
        text = f'#include "nvvm.h"\n{wrappers}asm(R"ir({assembly}\n.text)ir");\n'
        path.with_suffix(".cu").write_text(text)
    tenon.environment["EMULATOR_PTX_FOLDER"] = str(folder)
