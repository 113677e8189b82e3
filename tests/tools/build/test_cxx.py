"""C++ in `privcall build`. The conformance suite has what such a vault does on each back end."""

import pytest

from support.installation import blocks
from support.toolchain import STRICT, Project

pytestmark = pytest.mark.long

DEBUG = "--debug-unprotected"
COMPILERS = {"gcc": "g++", "clang": "clang++"}

THROWS = """#include <stdexcept>
#include <string>
extern "C" int from_c(void);
static const std::string greeting(40, 'x');
static thread_local std::string last = "short";
PRIVCALL_DEFINE(check, bool, throws) {
    if (throws)
        throw std::runtime_error(last = greeting);
    try {
        return std::stoi(greeting);
    } catch (const std::invalid_argument &) {
        return static_cast<int64_t>(greeting.size()) + from_c();
    }
}"""
CALLS = """
    REQUIRE(v_check(vault, &result, true) == -ECANCELED && !strstr(privcall_error(), "xx"));
    GIVES(v_check(vault, &result, false), 42);"""
FROM_C = "int from_c(void) { int class = 2; return class; }"


@pytest.fixture
def project(build, tmp_path):
    project = Project(build, tmp_path)
    project.env |= {"CXX": "g++", "PRIVCALL_UNPROTECTED": "1"}
    return project


def build_cxx(project, text, *more, check=True):
    project.source(text, "v.cpp")
    return project.privcall("build", "-o", "out/v", "v.cpp", *more, check=check)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_c_and_cxx_sources_mix_and_each_gets_its_own_standard(project, compiler):
    project.env |= {"CC": compiler, "CXX": COMPILERS[compiler]}
    project.source(FROM_C + " PRIVCALL_DEFINE(ping) { return 42; }", "c.c")
    project.source('static_assert(__cplusplus == 201103L, "");', "old.cxx")
    flags = ["-std=c++11", "-std=c11", "-fno-rtti", *STRICT]

    assert build_cxx(project, THROWS, "c.c", "old.cxx", "--", *flags).stderr == ""

    project.call(CALLS + "GIVES(v_ping(vault, &result), 42);")


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("position", ["-fPIC", "-fPIE"])
def test_exceptions_work_in_a_debug_build_under_asan(project, compiler, position):
    project.env |= {"CC": compiler, "CXX": COMPILERS[compiler]}
    library = "__thread int two = 2; int from_c(void) { return two; }"
    project.library("libtwo.a", library, position)
    build_cxx(project, THROWS, DEBUG, "libtwo.a", "--", "-fsanitize=address")
    project.write_program(CALLS)
    project.compile([compiler, "-fsanitize=address"], "app.c", "out/v.o", *project.link_flags())

    outcome = project.run("./a.out")

    assert (outcome.stdout, outcome.stderr) == ("done\n", "")


def test_a_debug_build_destroys_its_globals_at_close(project):
    text = """#include <cstdio>
        static struct loud { ~loud() { std::puts("destroyed"); } } global;
        PRIVCALL_DEFINE(ping) { return 42; }"""
    build_cxx(project, text, DEBUG)
    project.write_program("(void)result;")
    project.compile(["gcc"], "app.c", "out/v.o", *project.link_flags())
    assert project.run("./a.out").stdout == "destroyed\ndone\n"


def test_cxx_types_get_c_types_in_the_header_also_without_exceptions(project):
    text = """#include <cstdint>
        enum class colour : short { red = -2 };
        enum plain { three = 3 };
        PRIVCALL_DEFINE(sum, colour, a, plain, b, const std::uint64_t, c, bool, d) {
            return static_cast<int>(a) + b + static_cast<int>(c) + d;
        }"""
    build_cxx(project, text, "--", "-fno-exceptions")
    assert "int16_t a, uint32_t b, uint64_t c, bool d" in project.header()
    project.call("GIVES(v_sum(vault, &result, -2, 3, 40, true), 42);")


@pytest.mark.parametrize("compiler", COMPILERS.values())
@pytest.mark.parametrize("kind", ["char *", "const privcall_in &", "double", "thing"])
def test_a_type_that_cannot_enter_a_vault_is_named_at_the_users_line(project, compiler, kind):
    project.env["CXX"] = compiler
    text = f"struct thing {{ int x; }}; PRIVCALL_DEFINE(f, {kind}, it) {{ return 0; }}"
    messages = build_cxx(project, text, check=False).stderr
    first = next(line for line in messages.splitlines() if "error:" in line)
    assert first.startswith("v.cpp:2:") and f"`it` has the type `{kind}`" in first


@pytest.mark.parametrize(
    ("mode", "sanitizers"),
    [([], []), ([DEBUG], []), ([DEBUG], ["-fsanitize=address"])],
    ids=["protected", "debug", "ASan"],
)
def test_a_vault_in_c_links_a_cxx_library(project, mode, sanitizers):
    project.write(
        "answer.cc",
        """#include <stdexcept>
        static int *half = new int(21);
        extern "C" int answer() {
            try { throw std::length_error("long"); } catch (std::exception &) { return *half * 2; }
        }""",
    )
    project.run("g++", "-c", "answer.cc")
    project.run("ar", "rcs", "libanswer.a", "answer.o")
    project.env["CXX"] = "absent"
    text = "int answer(void); PRIVCALL_DEFINE(ping) { return answer(); }"

    assert project.build(text, *mode, "libanswer.a", "--", *sanitizers).stderr == ""

    project.write_program("GIVES(v_ping(vault, &result), 42);")
    project.compile(["gcc", *sanitizers], "app.c", "out/v.o", *project.link_flags())
    assert project.run("./a.out").stdout == "done\n"


def test_the_manuals_example_works(project):
    project.write("v.cc", blocks("building.md", "cpp")[0])
    (project.folder / "token").write_text("sesame")
    project.privcall("build", "-o", "out/v", "v.cc")
    project.call(
        """GIVES(v_add(vault, &result, "ali", 3, open("token", O_RDONLY)), 0);
        GIVES(v_check(vault, &result, "ali", 3, "barley", 6), 0);
        REQUIRE(v_check(vault, &result, "bob", 3, "sesame", 6) == -ECANCELED);
        GIVES(v_check(vault, &result, "ali", 3, "sesame", 6), 1);""",
        compiler=("gcc", "-includefcntl.h"),
    )


def test_a_missing_cxx_compiler_is_named(project):
    project.env["CXX"] = "absent++"
    outcome = build_cxx(project, "", check=False)
    assert outcome.returncode == 1 and "absent++" in outcome.stderr and "CXX" in outcome.stderr
