"""On RISC-V, each kind of value gets the key and the byte ranges that docs/sealed.md gives."""

import re

import pytest

from sealed import sealing
from support.programs import run

FIELD, FUNCTION_POINTER, RETURN_ADDRESS = 3, 2, 1


def instructions(build, text, *options):
    """(decrypts, key, end, start) of each, in order, and their operands."""
    command = [sealing.CLANG, *sealing.RISCV, *sealing.cflags(build, *options), "-O2", "-S"]
    text = f"#include <privcall/sealed.h>\n{text}"
    assembly = run([*command, "-o-", "-xc", "-"], stdin=text).stdout
    found = re.findall(r"\.insn r 11, (\d), (\d+), (\w+, \w+, \w+)", assembly)
    forms = [
        (int(code) & 1, int(key), int(code) >> 4, int(code) >> 1 & 7) for key, code, _ in found
    ]
    return forms, [operands for *_, operands in found]


@pytest.mark.parametrize(
    ("field", "key", "ranges"),
    [
        ("char x PRIVCALL_SEALED", FIELD, [(0, 0)]),
        ("short x PRIVCALL_SEALED", FIELD, [(1, 0)]),
        ("int x PRIVCALL_SEALED", FIELD, [(3, 0)]),
        ("long x PRIVCALL_SEALED", FIELD, [(3, 0), (7, 4)]),
        ("int x PRIVCALL_SEALED_UNCHECKED", FIELD, [(7, 0)]),
        ("void (*x)(void)", FUNCTION_POINTER, [(7, 0)]),
    ],
)
def test_a_load_and_a_store(build, field, key, ranges):
    text = f"struct s {{ {field}; }}; void f(struct s *p, struct s *q) {{ p->x = q->x; }}"
    forms, _ = instructions(build, text, "function-pointers")
    assert forms == [(decrypts, key, *each) for decrypts in (1, 0) for each in ranges]


def test_a_return_address_is_sealed_only_where_it_is_saved(build):
    text = "void g(void); void leaf(void) {} void f(void) { g(); g(); }"
    forms, operands = instructions(build, text, "return-addresses")
    assert forms == [(0, RETURN_ADDRESS, 7, 0), (1, RETURN_ADDRESS, 7, 0)]
    assert operands == ["ra, ra, sp"] * 2
