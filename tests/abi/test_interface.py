"""What programs that are built already rely on: names, symbol versions and the options' layout."""

import re

import pytest

from support.programs import SOURCE, run
from support.toolchain import PING, Project

# The options and flags of the first release, which are never to be updated. They end at a page that
# cannot be read, as a later and larger struct must not be.
OTHER_HEADERS = """
struct first { size_t size; const char *backends; uint32_t timeout_ms, flags; } *first;
char *pages = mmap(NULL, 2 * 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
struct privcall_vault *second;
struct privcall_region *region;
#define OPEN(options) privcall_open(&second, &v_image, (const void *)(options))

_Static_assert(PRIVCALL_ACCEPT_SWAP == 1 && PRIVCALL_ACCEPT_CODE_GAPS == 2 &&
               PRIVCALL_RESTART == 4 && PRIVCALL_NO_FORK == 8 &&
               PRIVCALL_REGION_SECRET == 1 && PRIVCALL_REGION_READABLE == 2, "flags");
_Static_assert(offsetof(struct privcall_options, timeout_ms) == 16, "layout");

REQUIRE(mprotect(pages + 65536, 65536, PROT_NONE) == 0);
first = (struct first *)(pages + 65536) - 1;
*first = (struct first){24, "process", 60000, 8};
REQUIRE(OPEN(first) == 0);
GIVES(v_ping(second, &result), 42);
first->backends = "mprotect";
REQUIRE(privcall_region_create(&region, 16, 2, (const void *)first) == 0);
REQUIRE(OPEN(first) == -EINVAL && strstr(privcall_error(), "options.backends"));
first->flags = 1U << 31;
REQUIRE(OPEN(first) == -EINVAL && strstr(privcall_error(), "0x80000000"));

struct { struct privcall_options known; uint64_t added; } next = {.known.size = sizeof next};
REQUIRE(OPEN(&next) == 0 && privcall_region_create(&region, 16, 2, &next.known) == 0);
next.added = 1;
REQUIRE(OPEN(&next) == -E2BIG && privcall_region_create(&region, 16, 2, &next.known) == -E2BIG);
"""


@pytest.mark.parametrize(
    ("library", "listed"),
    [
        ("libprivcall.so", "libprivcall.exports"),
        ("libprivcall-keys.so", "keys.exports"),
        ("ossl-modules/privcall.so", "provider.exports"),
    ],
)
def test_exports_and_their_versions_are_exactly_those_listed(build, library, listed):
    symbols = run(["nm", "-D", "--defined-only", "--with-symbol-versions", build / "lib" / library])
    exports = re.findall(r"^\w+ [^A] (\S+)", symbols.stdout, re.MULTILINE)
    exports = [
        name for name in exports if not re.match(r"privcall_private_\w+@@PRIVCALL_PRIVATE_", name)
    ]
    lines = (SOURCE / "tests/abi" / listed).read_text().splitlines()

    assert sorted(exports) == [line for line in lines if not line.startswith("#")]


def test_the_soname_is_libprivcall_so_0(build):
    dynamic = run(["readelf", "-d", build / "lib/libprivcall.so"], env={"LC_ALL": "C"}).stdout
    assert "Library soname: [libprivcall.so.0]" in dynamic


@pytest.mark.slow
def test_options_from_the_first_header_and_from_a_later_one_both_work(build, tmp_path):
    project = Project(build, tmp_path)
    project.build(PING)
    project.write_program(OTHER_HEADERS)
    headers = ["-include", "sys/mman.h", "-include", "privcall/region.h"]
    project.compile(["gcc", *headers], "app.c", "out/v.o", *project.link_flags())

    assert project.run("./a.out").stdout == "done\n"
