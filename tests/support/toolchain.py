"""A user's folder, in which tests build vaults and the programs that call them."""

import struct
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.cpu import CPU
from support.programs import run

# The kinds of flavour in an image.
NATIVE, I386 = {"x86_64": 1, "aarch64": 3}[CPU], 2
PING = "PRIVCALL_DEFINE(ping) { return 42; }"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"]

each_compiler = pytest.mark.parametrize(
    "compiler", ["gcc", pytest.param("clang", marks=pytest.mark.slow)]
)

PROGRAM = r"""
#include "v.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(claim) ((claim) ? (void)0 : (puts(#claim), puts(privcall_error()), exit(1)))
#define GIVES(call, value) REQUIRE((call) == 0 && result == (value))

int main(void)
{
    struct privcall_vault *vault;
    int64_t result;

    REQUIRE(privcall_open(&vault, &v_image, NULL) == 0);
    BODY
    privcall_close(vault);
    puts("done");
    return 0;
}
"""


@dataclass
class Image:
    """An independent reading of the format in docs/building.md."""

    version: int
    name: str
    first_number: int
    routines: list[tuple[str, bool, list[int]]]
    flavours: dict[int, bytes]

    @classmethod
    def read(cls, path: Path) -> "Image":
        data = path.read_bytes()
        data = data[data.index(b"PRIVCALL") :]
        version, size, name, first, *tables, reserved = struct.unpack_from("<8xII64s6I", data)
        routine_count, routines_at, flavour_count, flavours_at = tables
        assert reserved == 0
        image = cls(version, name.rstrip(b"\0").decode(), first, [], {})
        for i in range(routine_count):
            name, setup, count, kinds = struct.unpack_from("<64s?B6s", data, routines_at + 72 * i)
            image.routines.append((name.rstrip(b"\0").decode(), setup, list(kinds[:count])))
        for i in range(flavour_count):
            kind, _, offset, length = struct.unpack_from("<4I", data, flavours_at + 16 * i)
            assert offset + length <= size
            image.flavours[kind] = data[offset : offset + length]
        return image


class Project:
    """`prefix` is a build folder or an installation. The vault is out/v unless a test says else."""

    def __init__(self, prefix: Path, folder: Path):
        self.prefix = prefix
        self.folder = folder
        self.env = {"TMPDIR": str(folder / "tmp"), "CC": "gcc", "LC_ALL": "C"}
        (folder / "tmp").mkdir(parents=True)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
        return path

    def source(self, text: str, name: str = "v.c") -> Path:
        """Writes a vault source, with `text` from line 2 on."""
        return self.write(name, "#include <privcall/vault.h>\n" + text)

    def run(self, *command, check=True):
        return run(command, check=check, cwd=self.folder, env=self.env)

    def privcall(self, *arguments, check=True):
        return self.run(self.prefix / "bin/privcall", *arguments, check=check)

    def build(self, text: str, *more, check=True):
        self.source(text)
        return self.privcall("build", "-o", "out/v", "v.c", *more, check=check)

    def refusal(self, text: str, *more) -> str:
        """The messages of a build that must fail, and leave nothing behind."""
        self.source(text)
        before = self.files()
        outcome = self.build(text, *more, check=False)
        assert outcome.returncode == 1, outcome.stderr
        assert self.files() == before
        return outcome.stderr

    def library(self, path: str, text: str, *flags: str) -> None:
        self.write(f"{path}.c", text)
        self.run("gcc", f"-I{self.prefix}/include", *flags, "-c", f"./{path}.c", "-o", "member.o")
        self.run("ar", "rcs", f"./{path}", "member.o")

    def compile(self, compiler: list[str], *arguments, check=True):
        return self.run(*compiler, "-Iout", f"-I{self.prefix}/include", *arguments, check=check)

    def link_flags(self) -> list[str]:
        return [f"-L{self.prefix}/lib", f"-Wl,-rpath,{self.prefix}/lib", "-lprivcall"]

    def offer_pkg_config(self) -> None:
        """A build folder has no privcall.pc of its own."""
        self.write(
            "privcall.pc",
            f"libdir={self.prefix}/lib\nName: privcall\nDescription:\nVersion: 0\n"
            f"Cflags: -I{self.prefix}/include\nLibs: {' '.join(self.link_flags())}",
        )
        self.env["PKG_CONFIG_PATH"] = str(self.folder)

    def write_program(self, body: str) -> None:
        self.write("app.c", PROGRAM.replace("BODY", body))

    def call(self, body: str = "GIVES(v_ping(vault, &result), 42);", compiler=("gcc",)) -> None:
        """Runs C statements, which must compile without a warning, against the open vault."""
        self.write_program(body)
        self.compile([*compiler, *STRICT], "-c", "app.c")
        self.compile([compiler[0]], "app.o", "out/v.o", "-Wl,--fatal-warnings", *self.link_flags())
        assert self.run("./a.out").stdout == "done\n"

    def header(self) -> str:
        """With each run of white space as one space."""
        return " ".join((self.folder / "out/v.h").read_text().split())

    def image(self) -> Image:
        return Image.read(self.folder / "out/v.o")

    def files(self, under: str = ".") -> dict[str, bytes | None]:
        top = self.folder / under
        return {
            str(path.relative_to(top)): path.read_bytes() if path.is_file() else None
            for path in top.rglob("*")
        }
