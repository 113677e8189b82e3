"""A plain value that may reach the stack is reported, and one that is not reported does not."""

import re
from pathlib import Path

import pytest

from sealed import sealing
from support.programs import run

PROGRAMS = Path(__file__).parent / "programs"
PRELUDE = """#include <privcall/sealed.h>
struct s { int id PRIVCALL_SEALED; long wide PRIVCALL_SEALED; int *to PRIVCALL_SEALED; };
void other(void), take(int *); int pass(int), many(int, int, int, int, int, int, int, int, int);
"""
LINE = PRELUDE.count("\n") + 1
CLOBBERS = {
    "x86-64": ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", *(f"r{n}" for n in range(8, 16))],
    "riscv": ["x1", *(f"x{n}" for n in range(5, 32))],
}
TARGETS = {"x86-64": [], "riscv": sealing.RISCV}
WRITTEN, SAVED = "is written to the stack", "is in a register that the callee may save"
REPORTED = {
    "int v = p->id;\nPRESSURE; return v;": f"{WRITTEN}",
    "int v = p->id;\nother(); return v;": f"{SAVED} on the stack at line {LINE + 1}",
    "int v = p->id * 3 + x;\nother(); return v;": SAVED,
    "int v = p->id;\ntake(&v); return 0;": WRITTEN,
    "int a, b; *(x ? &a : &b) = p->id; take(&a); take(&b); return 0;": WRITTEN,
    "int t[x]; for (int i = 0; i < x; i++) t[i] = p->id; take(t); return 0;": WRITTEN,
    "int t[9], *q = t; while (x--) { int v = p->id; if (v) *q++ = v; } take(t); return 0;": WRITTEN,
    "int v = p->id;\nreturn many(0, 0, 0, 0, 0, 0, 0, 0, v) + 1;": WRITTEN,
    "int v = p->id;\nwhile (x--) v += pass(x); return v;": SAVED,
    "other(); p->id = x; return 0;": "may be on the stack before it is sealed",
    "PRESSURE; p->id = x; return 0;": "may be on the stack before it is sealed",
}
CLEAN = """
long sum(struct s *p) { return p->id + p->wide; }
void bump(struct s *p, int x) { p->wide += x; other(); p->id = 5; other(); p->id = 5; }
int handed_on(struct s *p) { return pass(p->id) + 1; }
int pointee(struct s *p) { int v = *p->to; other(); return v; }
void away(struct s *p, int *out) { int local; take(&local); out[local] = p->id; }
void copy(struct s *p, struct s *q) { *p = *q; other(); *q = (struct s){1}; }
"""


def spilling(body, target="x86-64"):
    clobbers = ", ".join(f'"{name}"' for name in CLOBBERS[target])
    body = body.replace("PRESSURE", f'__asm__ volatile("" ::: {clobbers})')
    return f"{PRELUDE}int f(struct s *p, int x) {{ {body} }}"


def warnings(result):
    assert result.returncode == 0, result.stderr
    return re.findall(r"^t\.c:(\d+):\d+: warning: (.*)", result.stderr, re.M)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("body", REPORTED)
def test_a_spill_is_reported_with_its_line_field_and_function(compile_text, target, body):
    ((line, message),) = warnings(compile_text(spilling(body, target), "-O2", *TARGETS[target]))

    assert int(line) == LINE
    assert f"'s.id' {REPORTED[body]}" in message and "in 'f'" in message


@pytest.mark.parametrize("target", TARGETS)
def test_values_that_stay_in_registers_are_not_reported(compile_text, target):
    assert warnings(compile_text(PRELUDE + CLEAN, "-O2", *TARGETS[target])) == []


@pytest.mark.parametrize("target", TARGETS)
def test_without_optimisation_a_local_variable_is_reported(compile_text, target):
    ((_, message),) = warnings(compile_text(spilling("int v = p->id; return v;"), *TARGETS[target]))
    assert WRITTEN in message and "build with optimisation" in message


@pytest.mark.parametrize("target", TARGETS)
def test_the_plug_ins_own_loops_spill_nothing_even_without_optimisation(compile_text, target):
    text = PRELUDE + "struct s g[2] = {{1, 2}}; void f(struct s *p) { *p = g[1]; }"
    assert warnings(compile_text(text, *TARGETS[target])) == []


def test_a_spill_can_be_an_error_or_be_ignored(compile_text):
    text = spilling("int v = p->id; other(); return v;")

    refused = compile_text(text, "-O2", options=["spills=error"])
    assert refused.returncode == 1 and re.search(
        rf"t\.c:{LINE}:\d+: error: a plain", refused.stderr
    )
    assert warnings(compile_text(text, "-O2", options=["spills=ignore"])) == []


@pytest.mark.slow
def test_the_reports_match_what_is_on_the_stack(compile_text, program):
    text = (PROGRAMS / "residue.c").read_text()
    ((line, _),) = warnings(compile_text(text, "-O2", "-D_GNU_SOURCE", f"-I{PROGRAMS}"))
    sealed, unsealed = program("residue", "-O2"), program("residue", "-O2", sealed=False)

    assert "/* reported */" in text.splitlines()[int(line) - 1]
    assert run([sealed, "kept"]).stdout == "on the stack\n"
    assert run([sealed, "done"]).stdout == "nowhere\n"
    assert run([unsealed, "done"]).stdout == "on the stack\n"
