"""Sealed programs do what C says, and their memory does not show their values."""

import re
import signal
from pathlib import Path

import pytest

from sealed import sealing
from support.programs import run

pytestmark = pytest.mark.slow

CONTROL = ("function-pointers", "return-addresses")
HIDING = {
    "no_object_shows_its_values",
    "a_field_takes_whole_words",
    "function_pointers_are_hidden",
    "return_addresses_are_hidden",
}
LEVELS = [("-O0",), ("-O2", "-D_FORTIFY_SOURCE=2", "-g")]
MORE_FLAGS = [
    ("-O1", "-fno-builtin", "-fPIC", "-fno-plt"),
    ("-O3", "-march=native", "-ftrivial-auto-var-init=pattern"),
    ("-Oz", "-fstack-protector-all", "-fcf-protection"),
    ("-O1", "-fsanitize=undefined", "-fsanitize-trap=undefined"),
]
FLAGS = LEVELS + [pytest.param(flags, marks=pytest.mark.thorough) for flags in MORE_FLAGS]


def cases(name):
    text = (Path(__file__).parent / f"programs/{name}.c").read_text()
    return [case for case in re.findall(r"CASE\((\w+)\)", text) if case != "tamper_then_copy"]


@pytest.mark.parametrize("flags", FLAGS, ids=" ".join)
@pytest.mark.parametrize("case", cases("fields"))
def test_fields(program, flags, case):
    run([program("fields", *flags), case])


@pytest.mark.parametrize("flags", FLAGS, ids=" ".join)
@pytest.mark.parametrize("case", cases("control"))
def test_control_data(program, flags, case):
    run([program("control", *flags, options=CONTROL), case])


@pytest.mark.parametrize("name", ["fields", "control"])
def test_unsealed_only_the_cases_about_hiding_fail(program, name):
    control = program(name, sealed=False)
    failed = {case for case in cases(name) if run([control, case], check=False).returncode}
    assert failed == HIDING & set(cases(name))


@pytest.mark.parametrize("option", CONTROL)
def test_each_option_seals_only_what_it_names(program, option):
    built = program("control", options=(option,))
    for other in CONTROL:
        result = run([built, f"{other.replace('-', '_')}_are_hidden"], check=False)
        assert (result.returncode == 0) == (other == option)


@pytest.mark.parametrize("flags", LEVELS, ids=" ".join)
def test_a_copy_does_not_launder_tampering(program, flags):
    result = run([program("fields", *flags), "tamper_then_copy"], check=False)

    assert (result.returncode, result.stdout) == (-signal.SIGABRT, "copied\n")
    assert "account.uid was tampered with" in result.stderr
    assert run([program("fields", sealed=False), "tamper_then_copy"]).stdout == "copied\n0\n"


def test_a_write_to_a_bit_field_does_not_rewrite_the_sealed_word_before_it(compile_text):
    text = """#include <privcall/sealed.h>
        struct s { unsigned uid PRIVCALL_SEALED, busy : 1; };
        void f(volatile struct s *p) { p->busy = 1; }"""
    code = compile_text(text, "-O2", "-S", "-o-").stdout
    assert set(re.findall(r"(\d*)\(%rdi\)", code)) == {"8"}


@pytest.mark.parametrize("flags", [("-fPIE", "-pie"), ("-fno-pic", "-no-pie")], ids=" ".join)
def test_an_object_that_two_libraries_define_is_sealed_once(build, tmp_path, flags):
    """Without -pie, the object is moved into the program by a copy relocation."""
    head = "#include <privcall/sealed.h>\nextern struct s { int id PRIVCALL_SEALED; } shared;\n"
    (tmp_path / "library.c").write_text(head + "struct s shared = {42};")
    (tmp_path / "main.c").write_text(head + "int main(void) { return shared.id != 42; }")
    clang = [sealing.CLANG, *sealing.cflags(build), *sealing.libs(build)]
    first, second = tmp_path / "first.so", tmp_path / "second.so"
    run([*clang, "-fPIC", "-shared", "library.c", "-o", first], cwd=tmp_path)
    second.write_bytes(first.read_bytes())
    run([*clang, *flags, "main.c", "-Wl,--no-as-needed", first, second], cwd=tmp_path)

    run([tmp_path / "a.out"])
