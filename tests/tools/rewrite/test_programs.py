"""Whole programs, and Debian's own libraries, run as before once they are rewritten."""

import re
from pathlib import Path

import pytest

from support.cmocka import IN_GUEST
from tools.rewrite.cases import WRPKRU, XRSTOR

pytestmark = pytest.mark.slow

SYSTEM = Path("/usr/lib/x86_64-linux-gnu")
LOADER = "ld-linux-x86-64.so.2"
LIBRARIES = [LOADER, "libc.so.6", "libm.so.6", "libcrypto.so.3", "libssl.so.3"]

# The first call of each function goes through the loader's XRSTOR, with arguments in vectors.
LAZY = r"""
    #include <math.h>
    #include <stdio.h>
    int main(int argc, char **argv)
    {
        char line[512];
        FILE *maps = fopen("/proc/self/maps", "r");
        printf("%a %a %a\n", pow(1.5 + argc, 2.5), atan2(argc, 3), fma(argc, 0.1, 7));
        while (argv[1] != NULL && fgets(line, sizeof line, maps) != NULL)
            fputs(line, stdout);
    }
"""


@pytest.fixture(scope="module")
def copies(tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    found = {name: tools.rewrite(SYSTEM / name, folder / name) for name in LIBRARIES}
    assert {each["kind"] for each in found[LOADER]} == {"xrstor"}
    assert "wrpkru" in {each["kind"] for each in found["libc.so.6"]}
    return folder


@pytest.fixture(scope="module")
def lazy(tools, copies):
    """The same program twice: for the system's libraries, and for the copies."""
    flags = ["-lm", "-Wl,-z,lazy"]
    on_copies = [f"-Wl,--dynamic-linker={copies / LOADER},-rpath,{copies}"]
    return (
        tools.link(copies / "old", LAZY, *flags, language="c"),
        tools.link(copies / "new", LAZY, *flags, *on_copies, language="c"),
    )


def test_lazy_binding_works_on_the_rewritten_loader_and_libraries(run, copies, lazy):
    old, new = lazy
    assert run([new]).stdout == run([old]).stdout
    mapped = set(re.findall(r"/.*\.so.*", run([new, "maps"]).stdout))
    assert mapped == {str(copies / name) for name in LIBRARIES[:3]}


def test_a_signal_at_any_step_of_lazy_binding_unwinds_to_main(tools, run, copies, tmp_path):
    text = Path(__file__).with_name("step_through_binding.c").read_text()
    flags = ["-mno-red-zone", "-fno-omit-frame-pointer", "-Wl,-z,lazy"]
    program = tools.link(tmp_path / "step", text, *flags, language="c")
    assert int(run([copies / LOADER, program]).stdout) > int(run([program]).stdout) > 100


@pytest.mark.guest
def test_linux_6_1_loads_the_rewritten_loader_and_programs(
    tools, run, lazy, tmp_path, throwing_assembly
):
    """It sets up .bss otherwise than later kernels, if a segment follows."""
    old, new = [lazy[0]], [lazy[1]]
    for kind in ("-pie", "-static", "-static-pie"):
        old.append(tools.link(tmp_path / f"old{kind}", throwing_assembly, kind, "-s", "-lstdc++"))
        new.append(tmp_path / f"new{kind}")
        tools.rewrite(old[-1], new[-1])
    each = ["sh", "-ec", 'for program; do "$program"; done', "sh"]
    assert run([*IN_GUEST, *each, *new]).stdout == run([*each, *old]).stdout


def test_lazy_binding_works_after_rewriting_at_load_time(tools, run, lazy):
    done = run([lazy[0]], env=tools.at_load)
    assert done.stdout == run([lazy[0]]).stdout
    assert {f"{LOADER} instruction one", "libc.so.6 instruction one"} <= {*done.stderr.split("\n")}


@pytest.mark.parametrize("when", ["beforehand", "at load time"])
def test_openssl_works_on_rewritten_libraries(tools, run, copies, tmp_path, when):
    def rewritten(*arguments):
        if when == "at load time":
            return run(["openssl", *arguments], env=tools.at_load).stdout
        loader = [copies / LOADER, "--library-path", copies]
        return run([*loader, "/usr/bin/openssl", *arguments]).stdout

    message, key, signature = SYSTEM / "libm.so.6", tmp_path / "key", tmp_path / "signature"
    for arguments in [
        ["dgst", "-sha512", message],
        ["enc", "-aes-128-ctr", "-K", "01" * 16, "-iv", "02" * 16, "-a", "-in", message],
        ["ciphers", "-v"],
    ]:
        assert rewritten(*arguments) == run(["openssl", *arguments]).stdout
    for algorithm in [["RSA"], ["EC", "-pkeyopt", "ec_paramgen_curve:P-256"]]:
        rewritten("genpkey", "-out", key, "-algorithm", *algorithm)
        rewritten("dgst", "-sha256", "-sign", key, "-out", signature, message)
        run(["openssl", "dgst", "-sha256", "-prverify", key, "-signature", signature, message])


@pytest.fixture(scope="module")
def throwing_assembly(run):
    source = Path(__file__).with_name("exceptions.cc")
    flags = ["-O1", "-fPIE", "-fnon-call-exceptions", "-fno-reorder-blocks-and-partition"]
    text = run(["g++", *flags, "-S", "-o", "-", source]).stdout
    text = re.sub(r"\S*far_variable\S*\(%rip\)", f"{WRPKRU}(%rip)", text)
    text = re.sub(r"\t.hidden\tfar_.*", "", text)
    text = re.sub(r"call\tfar_thrower.*", "call far_thrower; after_call:", text)
    return f"{text}\n.text; .org after_call + {XRSTOR}, 0xcc; far_thrower: jmp thrower\n"


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static", "-static-pie"])
def test_exceptions_pass_through_rewritten_code(tools, run, tmp_path, throwing_assembly, kind):
    old = tools.link(tmp_path / "old", throwing_assembly, kind, "-s", "-lstdc++")
    found = [each["case"] for each in tools.rewrite(old, tmp_path / "new")]
    assert "branch-offset" in found
    assert found.count("displacement") >= 3
    expected = run([old]).stdout
    assert (expected.count("caught"), expected.count("left")) == (3, 3)
    assert run([tmp_path / "new"]).stdout == expected
    if "static" not in kind:
        assert run([old], env=tools.at_load).stdout == expected
