"""Has the compiler compare a plugin's own declarations with NVIDIA's headers."""

import os
import re
import subprocess
from pathlib import Path

import pytest

TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"

MACROS = """
#include <string_view>
template <typename T> struct Theirs { using type = T; };
template <typename T> using theirs = typename Theirs<T>::type;
template <typename T> struct Theirs<T*> { using type = theirs<T>*; };
template <typename T> struct Theirs<const T> { using type = const theirs<T>; };
template <typename R, typename... P>
struct Theirs<R(P...)> { using type = theirs<R>(theirs<P>...); };
#define MEANS(ours, other) \\
  template <> struct Theirs<ours> { using type = other; }; \\
  static_assert(sizeof(ours) == sizeof(other));
#define TEXT(name) #name
#define SYMBOL_OF(name) std::string_view(TEXT(name))
#define EQUAL(ours, other) static_assert(static_cast<int>(ours) == other);
#define AT(ours, field, other, name) EQUAL(offsetof(ours, field), offsetof(other, name))
"""


def needs_headers(*names):
    return pytest.mark.skipif(
        not all((TOOLKIT / name).exists() for name in names),
        reason=f"{TOOLKIT} lacks {' or '.join(names)}",
    )


def function_checks(struct, header, older_on_purpose=()):
    """`older_on_purpose` are symbols of an older version than the header's macro names."""
    functions = re.findall(r'\(\*(\w+)\)\([^;]*?library\.find\w*\("(\w+)"\)', header)
    assert len(functions) == header.count("library.find") > 0
    for member, symbol in functions:
        ours, real = f"decltype({struct}::{member})", f"decltype(&{symbol})"
        yield f"static_assert(std::is_same_v<theirs<{ours}>, theirs<{real}>>);"
        if symbol not in older_on_purpose:
            yield f'static_assert(SYMBOL_OF({re.sub(r"_v[0-9]$", "", symbol)}) == "{symbol}");'


def constant_checks(header, prefixes, named_otherwise=()):
    for enum, prefix in prefixes.items():
        body = re.search(rf"enum class {enum} : int {{(.*?)}}", header, re.DOTALL)[1]
        for name in set(re.findall(r"(\w+) =", body)) - set(named_otherwise):
            yield f"EQUAL({enum}::{name}, {prefix}{re.sub('(?<!^)(?=[A-Z])', '_', name).upper()})"


def check_declarations(tenon_binary, plugin, headers, checks):
    includes = [f"-I{each}" for each in (TOOLKIT, plugin, tenon_binary.parent.parent / "include")]
    process = subprocess.run(
        ["c++", "-std=c++20", "-fsyntax-only", *includes, "-xc++", "-"],
        input="\n".join([*(f'#include "{each}"' for each in headers), MACROS, *checks]),
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stderr
