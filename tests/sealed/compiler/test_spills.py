"""A spill of a plain value is sealed, and what still reaches the stack is reported."""

import re
from pathlib import Path

import pytest

from sealed import sealing
from support.programs import run

PROGRAMS = Path(__file__).parent / "programs"
PRELUDE = f'#include "{PROGRAMS}/pressure.h"\n'
PRELUDE += """#include <privcall/sealed.h>
struct s { int id PRIVCALL_SEALED; long wide PRIVCALL_SEALED; int *to PRIVCALL_SEALED; };
void other(void), take(int *); int pass(int), many(int, int, int, int, int, int, int, int, int);
extern const int table[];
"""
LINE = PRELUDE.count("\n") + 1
TARGETS = {"x86-64": [], "riscv": sealing.RISCV}
RUNNING = ["x86-64", pytest.param("riscv", marks=pytest.mark.guest)]
WRITTEN = "is written to the stack"
REPORTED = [
    "int v = p->id;\ntake(&v); return 0;",
    "int v = p->id;\nother(); PRESSURE; int w = v; take(&w); return 0;",
    "int a, b; *(x ? &a : &b) = p->id; take(&a); take(&b); return 0;",
    "int t[x]; for (int i = 0; i < x; i++) t[i] = p->id; take(t); return 0;",
    "int t[9], *q = t; while (x--) { int v = p->id; if (v) *q++ = v; } take(t); return 0;",
    "int v = p->id;\nreturn many(0, 0, 0, 0, 0, 0, 0, 0, v) + 1;",
    "int v = p->id;\nPRESSURE; return many(0, 0, 0, 0, 0, 0, 0, 0, v) + 1;",
]
SEALED = [
    "int v = p->id; PRESSURE; return v;",
    "int v = p->id; other(); return v;",
    "int v = p->id * 3 + x; other(); return v;",
    "int v = p->id; while (x--) v += pass(x); return v;",
    "int v = x > 9 ? p->id : x; PRESSURE; return v;",
    "int v = table[p->id]; other(); return v;",
    "int (*call)(int) = (int (*)(int))p->to; while (x--) call(x); return 0;",
    "int (*call)(int) = (int (*)(int))p->to; PRESSURE; return call(1) + 1;",
    "int (*call)(int) = (int (*)(int))p->to; PRESSURE; return call(1);",
    "other(); p->id = x; return 0;",
    "PRESSURE; p->id = x; return 0;",
]
CLEAN = """
long sum(struct s *p) { return p->id + p->wide; }
void bump(struct s *p, int x) { p->wide += x; other(); p->id = 5; other(); p->id = 5; }
int handed_on(struct s *p) { return pass(p->id) + 1; }
int pointee(struct s *p) { int v = *p->to; other(); return v; }
void away(struct s *p, int *out) { int local; take(&local); out[local] = p->id; }
int called(struct s *p) { return ((int (*)(int))p->to)(1) + pass(2); }
void copy(struct s *p, struct s *q) { *p = *q; other(); *q = (struct s){1}; }
"""


def spilling(body):
    return f"{PRELUDE}int f(struct s *p, int x) {{ {body} }}"


def warnings(result):
    assert result.returncode == 0, result.stderr
    return re.findall(r"^t\.c:(\d+):\d+: warning: (.*)", result.stderr, re.M)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("body", REPORTED)
def test_the_programs_own_store_is_reported_with_its_place(compile_text, target, body):
    ((line, message),) = warnings(compile_text(spilling(body), "-O2", *TARGETS[target]))

    assert int(line) == LINE
    assert f"'s.id' {WRITTEN}" in message and "in 'f'" in message


def sealed_spills(build, text, target):
    """How often the code seals and unseals a spill. It must compile without a report."""
    flags = [*sealing.cflags(build, "spills=error"), *TARGETS[target], "-O2", "-S", "-o-"]
    assembly = run([sealing.CLANG, *flags, "-xc", "-"], stdin=text).stdout
    patterns = [r"\.insn r 11, 5, 112|_seal_spill@", r"\.insn r 11, 5, 113|_unseal_spill@"]
    return tuple(len(re.findall(pattern, assembly)) for pattern in patterns)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("body", SEALED)
def test_a_spill_is_sealed_and_not_reported(build, target, body):
    assert all(sealed_spills(build, spilling(body), target))


@pytest.mark.parametrize("target", TARGETS)
def test_values_that_stay_in_registers_cost_nothing(build, target):
    assert sealed_spills(build, PRELUDE + CLEAN, target) == (0, 0)


@pytest.mark.parametrize("target", TARGETS)
def test_a_value_is_sealed_once_for_a_row_of_calls(build, target):
    text = spilling("int *v = p->to; other(); other(); take(v); other(); return *v;")
    assert sealed_spills(build, text, target) == (1, 2)


@pytest.mark.parametrize("target", TARGETS)
def test_without_optimisation_a_local_variable_is_reported(compile_text, target):
    ((_, message),) = warnings(compile_text(spilling("int v = p->id; return v;"), *TARGETS[target]))
    assert WRITTEN in message and "build with optimisation" in message


@pytest.mark.parametrize("target", TARGETS)
def test_the_plug_ins_own_loops_spill_nothing_even_without_optimisation(compile_text, target):
    text = PRELUDE + "struct s g[2] = {{1, 2}}; void f(struct s *p) { *p = g[1]; }"
    assert warnings(compile_text(text, *TARGETS[target])) == []


def test_a_spill_can_be_an_error_or_be_ignored(compile_text):
    text = spilling(REPORTED[0])

    refused = compile_text(text, "-O2", options=["spills=error"])
    assert refused.returncode == 1 and re.search(
        rf"t\.c:{LINE}:\d+: error: a plain", refused.stderr
    )
    assert warnings(compile_text(text, "-O2", options=["spills=ignore"])) == []


@pytest.mark.parametrize("target", TARGETS)
def test_a_value_that_an_exception_handler_needs_is_reported(compile_text, target):
    text = PRELUDE + (
        "static void end(int *v) { pass(*v); } void f(struct s *p)"
        "{ int v __attribute__((cleanup(end))) = p->id; other(); }"
    )
    ((_, message),) = warnings(compile_text(text, "-O2", "-fexceptions", *TARGETS[target]))
    assert "'s.id' is in a register that the callee may save" in message


def with_and_without_sealing(build, emitted, target, name):
    flags = ["-O2", f"-I{PROGRAMS}"]
    text = (PROGRAMS / name).read_text()
    protections = sealing.cflags(build, "spills=error"), sealing.UNSEALED
    return [emitted(target, text, *flags, *protection) for protection in protections]


@pytest.mark.slow
@pytest.mark.parametrize("target", RUNNING)
def test_a_plain_value_is_on_the_stack_only_without_sealing(build, emitted, target):
    sealed, unsealed = with_and_without_sealing(build, emitted, target, "residue.c")

    assert sealed == [0] * 8
    assert len(unsealed) == 8 and all(unsealed)


@pytest.mark.slow
@pytest.mark.parametrize("target", RUNNING)
def test_two_spilled_words_cannot_be_exchanged(build, emitted, target):
    sealed, unsealed = with_and_without_sealing(build, emitted, target, "exchange.c")

    assert sealed[:2] == unsealed[:2] == [1, 2]
    assert unsealed[2:] == [2, 1]
    assert len(sealed) == 4 and not {1, 2} & {*sealed[2:]}


@pytest.mark.slow
def test_flags_vectors_and_longjmp_survive_a_sealed_spill(build, emitted):
    sealed, unsealed = with_and_without_sealing(build, emitted, "x86-64", "survivors.c")
    assert sealed == unsealed == [7, 1, 0, 21, 35]
