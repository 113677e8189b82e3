"""What `privcall build` writes: a header, stubs and an image that programs can use."""

import re

import pytest

from support.cpu import IS_X86
from support.toolchain import I386, NATIVE, PING, STRICT, Project, each_compiler

LANGUAGES = {
    "gcc": ["gcc", "-std=c11"],
    "g++": ["g++", "-xc++", "-std=c++11"],
    "clang": ["clang", "-std=c99"],
    "clang++": ["clang++", "-xc++", "-std=c++20"],
}
each_language = pytest.mark.parametrize(
    "language",
    [
        pytest.param(command, id=name, marks=[pytest.mark.slow] * (name in ("clang", "clang++")))
        for name, command in LANGUAGES.items()
    ],
)

# The type in the routine, the type in the header, and a value at the edge of its range.
INTEGERS = [
    ("bool", "bool", "true"),
    ("char", "char", "-128") if IS_X86 else ("char", "uint8_t", "255"),
    ("unsigned char", "unsigned char", "255"),
    ("const short int", "short int", "-32768"),
    ("unsigned", "unsigned", "UINT32_MAX"),
    ("long", "long", "INT64_MIN"),
    ("long long", "long long", "INT64_MAX"),
    ("volatile uint16_t", "uint16_t", "65535"),
    ("size_t", "size_t", "SIZE_MAX"),
    ("ssize_t", "ssize_t", "INT64_MIN"),
    ("user_id", "uint64_t", "UINT64_MAX"),
    ("enum level", "int32_t", "INT32_MIN"),
    ("off_t", "off_t", "INT64_MAX"),
]

EVERY_KIND = """
PRIVCALL_DEFINE(ping) { return 42; }
PRIVCALL_DEFINE_SETUP(copy, privcall_file, from, privcall_file_out, to)
{ return privcall_put(to, from.data, from.len); }
PRIVCALL_DEFINE(echo, int8_t, add, privcall_in, text, privcall_out, reply)
{ return privcall_put(reply, text.data, text.len) + add + 1000; }
PRIVCALL_DEFINE(six, privcall_in, a, privcall_in, b, privcall_in, c, privcall_in, d,
                privcall_in, e, privcall_in, f)
{ return (int64_t)(a.len + 10*b.len + 100*c.len + 1000*d.len + 10000*e.len + 100000*f.len); }
"""


@pytest.fixture
def project(build, tmp_path):
    return Project(build, tmp_path)


@pytest.fixture(scope="module")
def built(build, tmp_path_factory):
    """One vault for the tests that only read it."""
    project = Project(build, tmp_path_factory.mktemp("built"))
    project.build(EVERY_KIND, "--", "-std=c11", *STRICT)
    return project


@each_compiler
def test_every_integer_type_arrives_whole(project, compiler):
    project.env["CC"] = compiler
    text = "#include <sys/types.h>\ntypedef uint64_t user_id; enum level { LOW = -1 };\n"
    calls = ""
    for i, (spelling, _, value) in enumerate(INTEGERS):
        text += f"PRIVCALL_DEFINE(f{i}, {spelling}, x) {{ return x == ({spelling}){value}; }}\n"
        calls += f"GIVES(v_f{i}(vault, &result, {value}), 1); GIVES(v_f{i}(vault, &result, 0), 0);"
    project.build(text)
    assert re.findall(r"\*result, (.*?) x\)", project.header()) == [row[1] for row in INTEGERS]
    project.call(calls)


@each_language
def test_stubs_and_raw_calls_work_without_a_warning(built, language):
    built.call(
        """
        char reply[4] = "", text[] = "abc";
        size_t room = sizeof reply;
        int evaluations = 0;
        signed char minus_two = -2;
        GIVES(v_echo(vault, &result, -1, "xy", 2, reply, &room), 999);
        REQUIRE(room == 2 && strcmp(reply, "xy") == 0);
        room = sizeof reply;
        GIVES(privcall(vault, &result, V_NR_ECHO, minus_two, text, 3, reply, &room), 998);
        REQUIRE(room == 3 && strcmp(reply, "abc") == 0);
        GIVES(privcall(vault, &result, V_NR_PING), 42);
        GIVES(privcall(vault, &result, V_NR_SIX, "a", ++evaluations, NULL, 0, "abc", 3U,
                       &text[1], 2L, text, true, "abcde", sizeof "abcd"), 512301);
        REQUIRE(evaluations == 1);
        REQUIRE(privcall(vault, NULL, V_NR_SIX + 1) == -ENOSYS);
        #ifdef __cplusplus
        GIVES(privcall(vault, &result, V_NR_ECHO, 0, nullptr, 0, reply, &room), 1000);
        #endif
        """,
        language,
    )


@each_language
def test_an_unchecked_call_or_a_wrong_raw_argument_is_reported(built, language):
    for statement, sign in {
        "v_ping(vault, &result);": "unused-result",
        "privcall(vault, &result, V_NR_PING);": "unused-result",
        "result = privcall(vault, &result, V_NR_PING, 1.5);": "deleted|takes_no_floats",
        f"result = privcall(vault, &result, V_NR_PING{', 0' * 13});": "at_most_12",
    }.items():
        built.write_program(statement)
        outcome = built.compile(language, "-Werror", "-c", "app.c", check=False)
        assert outcome.returncode != 0 and re.search(sign, outcome.stderr), statement


def test_the_image_describes_the_routines_in_source_order(built):
    image = built.image()
    assert (image.version, image.name) == (3, "v")
    assert image.routines == [
        ("ping", False, []),
        ("copy", True, [12, 13]),
        ("echo", False, [2, 10, 11]),
        ("six", False, [10] * 6),
    ]
    numbers = [int(number, 16) for number in re.findall(r"V_NR_\w+ (\w+)U", built.header())]
    assert numbers == list(range(image.first_number, image.first_number + 4))


@pytest.mark.parametrize(
    "kind, machine",
    [
        (NATIVE, "X86-64" if IS_X86 else "AArch64"),
        pytest.param(I386, "80386", marks=pytest.mark.mechanisms),
    ],
)
def test_each_flavour_is_a_stripped_static_pie(built, kind, machine):
    (built.folder / "flavour").write_bytes(built.image().flavours[kind])
    listing = built.run("readelf", "-hlSdW", "flavour").stdout
    assert machine in listing and re.search(r"Type: +DYN", listing)
    assert not re.findall(r"INTERP|NEEDED|\.symtab|\.debug|\.privcall\.records", listing)


def test_the_object_links_into_a_shared_library_with_no_executable_stack(built):
    built.compile(["gcc"], "-shared", "-Wl,-z,text", "out/v.o", *built.link_flags(), "-o", "v.so")
    assert re.search(r"GNU_STACK.* RW ", built.run("readelf", "-lW", "v.so").stdout)
    symbols = built.run("nm", "-D", "--defined-only", "-j", "v.so").stdout.split()
    assert symbols == ["v_copy", "v_echo", "v_image", "v_ping", "v_six"]


@pytest.mark.slow
def test_numbers_follow_the_name_and_signatures_but_not_the_bodies(project):
    def number(text, *more):
        project.build(text, *more)
        return project.image().first_number

    first = number(PING)
    assert number(PING.replace("42", "43")) == first
    assert number(PING.replace("ping", "ping, int, x")) != first
    assert number(PING, "--name", "other") != first
    assert "int other_ping(" in project.header()


def test_awkward_names_give_a_header_that_holds_in_c_and_cpp(project):
    project.build("""
        PRIVCALL_DEFINE(table, int, vault, int, result, int, x_len, privcall_in, x, int, new,
                        int, new_) { return vault + result + x_len + (int)x.len + new + new_; }
        PRIVCALL_DEFINE(count, int, EOF, int, errno, int, v_image, int, size_t, privcall_in, class,
                        int, V_NR_COUNT) { return EOF + errno + v_image + size_t + V_NR_COUNT; }
        PRIVCALL_DEFINE(delete) { return 1; }""")
    for language in ("gcc", "g++"):
        project.call(
            """GIVES(v_table(vault, &result, 1, 2, 4, "12345678", 8, 16, 32), 63);
               GIVES(v_count(vault, &result, 1, 2, 4, 8, "", 0, 16), 31);
               GIVES(v_delete(vault, &result), 1);""",
            [*LANGUAGES[language], "-include", "stdio.h", "-include", "errno.h"],
        )


@pytest.mark.slow
def test_a_vault_may_have_1024_routines_and_no_more(project):
    text = "".join(f"PRIVCALL_DEFINE(f{i}) {{ return {i}; }}\n" for i in range(1024))
    assert "`ping` is one too many" in project.refusal(text + PING)
    project.build(text)
    project.call("GIVES(v_f1023(vault, &result), 1023);")
