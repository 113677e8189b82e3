"""What `privcall build` takes: sources, libraries, flags and paths, for each flavour."""

import os
import shutil

import pytest

from support.cpu import CPU, IS_X86
from support.toolchain import I386, NATIVE, PING, Project, each_compiler

pytestmark = pytest.mark.slow

USES_LIBRARY = "int answer(void); PRIVCALL_DEFINE(ping) { return answer(); }"
LIBRARY = "int answer(void) { return 42; }"


@pytest.fixture
def project(build, tmp_path):
    return Project(build, tmp_path)


@pytest.mark.mechanisms
@each_compiler
def test_sources_flags_and_libcrypto_build_quietly_for_both_flavours(project, compiler):
    project.env["CC"] = compiler
    project.write("inc/size.h", "#define SIZE 32")
    project.write("plain.c", "int answer(void) { return ANSWER; }")
    project.source(
        """#include "size.h"
        #include <openssl/sha.h>
        PRIVCALL_DEFINE(digest, privcall_in, text) {
            unsigned char sum[SIZE];
            return SHA256((const unsigned char *)text.data, text.len, sum) ? sum[0] : -1;
        }""",
        "digest.c",
    )
    flags = ["-I", "inc", "-DANSWER=42", "-Werror", "-flto", "-static", "-l", "crypto", "-lm"]
    assert project.build(USES_LIBRARY, "plain.c", "digest.c", "--", *flags).stderr == ""
    assert set(project.image().flavours) == {NATIVE, I386}
    project.call(
        'GIVES(v_ping(vault, &result), 42); GIVES(v_digest(vault, &result, "abc", 3), 0xba);'
    )


@pytest.mark.mechanisms
def test_a_library_for_x86_64_alone_leaves_out_i386_quietly_unless_ring_is_asked_for(project):
    project.library("libanswer.a", LIBRARY)
    error = project.refusal(USES_LIBRARY, "--ring", "--", "libanswer.a")
    assert "cannot make the i386 flavour" in error and "libanswer.a" in error
    assert len(error.splitlines()) == 2

    assert project.build(USES_LIBRARY, "--", "libanswer.a").stderr == ""
    assert set(project.image().flavours) == {NATIVE}
    project.call()


@pytest.mark.mechanisms
def test_each_flavour_finds_its_own_library(project):
    project.library("lib64/libanswer.a", LIBRARY)
    project.library("lib32/libanswer.a", LIBRARY, "-m32")
    flags = ["-Llib32", "-Llib64", "-lanswer"]
    assert project.build(USES_LIBRARY, "--ring", "--", *flags).stderr == ""
    assert set(project.image().flavours) == {NATIVE, I386}


@pytest.mark.mechanisms
@pytest.mark.parametrize(
    "on_i386, reason",
    [
        ("#error too narrow", "v.c:4:2: error: #error too narrow"),
        ("PRIVCALL_DEFINE(extra) { return 0; }", "v.c:4: routine `extra` is not the same"),
        ("#include <openssl/absent.h>", "install libssl-dev:i386"),
        ("#include <bits/absent.h>", "install gcc-multilib"),
    ],
)
def test_a_source_that_differs_on_i386_fails_a_build_for_ring(project, on_i386, reason):
    assert reason in project.refusal(f"{PING}\n#ifdef __i386__\n{on_i386}\n#endif", "--ring")


def test_a_missing_runtime_is_named(project, build):
    project.prefix = project.folder / "prefix"
    for part in ("bin", "include", f"lib/privcall/{CPU}"):
        shutil.copytree(build / part, project.prefix / part)
    assert ("no i386 runtime" if IS_X86 else "x86-64 CPU") in project.refusal(PING, "--ring")
    (project.prefix / f"lib/privcall/{CPU}/runtime.a").unlink()
    assert f"{CPU}/runtime.a is missing" in project.refusal(PING)


# The frame is larger than the stack, and ends in a page that the routine has mapped below that.
LEAP = """
    #include <sys/mman.h>
    __attribute__((noinline)) static int leap(size_t size) {
        volatile char frame[size];
        return frame[0] = 42;
    }
    PRIVCALL_DEFINE(ping) {
        char *stack = __builtin_frame_address(0);
        char *below = mmap(stack - (1L << 32), 1 << 20, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return leap(stack - below - (1 << 19));
    }"""


@each_compiler
def test_no_stack_frame_steps_over_the_guard(project, compiler):
    """A compiler that cannot probe such a frame must refuse it."""
    project.env["CC"] = compiler
    project.build(LEAP, "--", "-Wno-vla", "-w", "-fno-stack-clash-protection")
    project.call()

    outcome = project.build(LEAP, check=False)

    if outcome.returncode == 0:
        project.call("REQUIRE(v_ping(vault, &result) == -EOWNERDEAD);")
    else:
        assert not IS_X86 and "-Wvla" in outcome.stderr


def test_a_warning_is_shown_once(project):
    messages = project.build("PRIVCALL_DEFINE(ping) {\nint idle;\nreturn 42; }").stderr
    assert messages.count("warning: unused variable") == 1


@each_compiler
@pytest.mark.parametrize(
    "name",
    ["my vault", "a'b\"c\\d,e=f;$(x)%s\n\u00e9??/z", "-v", "@v"],
    ids=["space", "symbols", "dash", "at"],
)
def test_any_path_works(project, compiler, name):
    (project.folder / "tmp" / name).mkdir(parents=True)
    project.env.update(CC=compiler, TMPDIR=f"tmp/{name}")
    project.source(USES_LIBRARY, f"{name}.c")
    project.write("v.c", "--this-is-not-a-file-of-options")
    project.library(f"{name}.a", LIBRARY)
    files = [f"./{name}{end}" if name == "-v" else name + end for end in (".c", ".a")]
    project.privcall("build", "-o", f"{name}/{name}", "--name", "v", files[0], "--", files[1])
    (project.folder / "out").mkdir()
    for end in (".h", ".o"):
        (project.folder / name / (name + end)).rename(project.folder / f"out/v{end}")
    project.call()


def test_the_name_comes_from_the_output_path(project):
    project.source(PING)
    project.privcall("build", "-o", "new/folder/my key-store", "v.c")
    assert "int my_key_store_ping(" in (project.folder / "new/folder/my key-store.h").read_text()
    assert sorted(project.files("new/folder")) == ["my key-store.h", "my key-store.o"]
    assert project.files("tmp") == {}


def test_a_source_saved_on_windows_builds(project):
    text = f"\ufeff#include <privcall/vault.h>\r\n{PING}\r\nPRIVCALL_DEFINE(f, long\r\nint, x)"
    (project.folder / "v.c").write_bytes(f"{text} {{ return x; }}".encode())
    project.privcall("build", "-o", "out/v", "v.c")
    assert "long int x" in project.header()
    project.call()


@each_compiler
def test_the_same_input_gives_the_same_bytes_anywhere_at_any_time(build, tmp_path, compiler):
    text = """#include "where.h"
        PRIVCALL_DEFINE(stamp, privcall_out, out) {
            static const char stamp[] = __FILE__ __DATE__ __TIME__ __TIMESTAMP__;
            return privcall_put(out, stamp, sizeof stamp) + privcall_put(out, where, sizeof where);
        }"""
    outputs = []
    for day, (folder, absolute) in enumerate([("first", False), ("second place", True)]):
        project = Project(build, tmp_path / folder)
        project.env.update(CC=compiler, TZ=f"UTC+{day}")
        project.write("inc/where.h", "static const char where[] = __FILE__;")
        os.utime(project.source(text, "src/v.c"), (0, day * 86400))
        top = f"{project.folder}/" if absolute else ""
        project.privcall("build", "-o", f"{top}out/v", f"{top}src/v.c", "--", f"-I{top}inc", "-g")
        outputs.append(project.files("out"))
    assert len(outputs[0]) == 2
    assert outputs[0] == outputs[1]


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["-louter", "-l outer", "-l:libouter.a", "libouter.a"])
def test_what_a_static_library_depends_on_is_linked_too(project, flag):
    """As Debian 13's libcrypto depends on zlib and zstd."""
    project.library("libinner.a", "int inner(void) { return 40; }")
    project.library("libouter.a", "int inner(void); int outer(void) { return inner() + 2; }")
    vault = "int outer(void); PRIVCALL_DEFINE(ping) { return outer(); }"
    flags = ["--", "-L.", *flag.split()]
    assert "undefined reference to `inner'" in project.refusal(vault, *flags)

    fields = "Name: outer\nDescription:\nVersion: 1\nLibs: -louter\nLibs.private: -linner"
    project.env["PKG_CONFIG_PATH"] = str(project.write("pc/libouter.pc", fields).parent)
    project.build(vault, *flags)
    project.call()
