"""Sequences in data that is executable only because of where the linker put it."""

import pytest

SEQUENCE = "0x0f, 0x01, 0xef"
PRINT = """
    #include <stdio.h>
    int main(void)
    {
        unsigned sum = 0;
        for (size_t i = 0; i < sizeof data; i++)
            sum = sum * 31 + ((const volatile unsigned char *)data)[i];
        return printf("%u\\n", sum) < 0;
    }
"""
TOGETHER = "-Wl,-z,noseparate-code,-z,norelro"


def link(tools, path, declaration, *flags):
    return tools.link(path, declaration + PRINT, TOGETHER, *flags, language="c")


@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
@pytest.mark.parametrize(
    ("case", "declaration"),
    [
        ("data-page", f"const unsigned char data[20000] = {{[9000] = {SEQUENCE}}};"),
        ("slack", f"unsigned char data[] = {{{SEQUENCE}}};"),
    ],
    ids=["constants", "variables"],
)
def test_data_keeps_its_value_and_is_no_longer_executable(
    tools, run, tmp_path, case, declaration, kind
):
    old = link(tools, tmp_path / "old", declaration, kind)
    assert [each["case"] for each in tools.rewrite(old, tmp_path / "new")] == [case]
    assert run([tmp_path / "new"]).stdout == run([old]).stdout
    assert run(["readelf", "--all", tmp_path / "new"]).stderr == ""


def test_data_just_before_the_code_in_the_file_is_moved_away(tools, run, tmp_path):
    script = tmp_path / "layout.ld"
    script.write_text("""
        PHDRS { data PT_LOAD FILEHDR PHDRS; code PT_LOAD; }
        SECTIONS {
            . = 0x400000 + SIZEOF_HEADERS; .rodata : { *(.rodata) } :data
            . += 0x1000; .text . : { *(.text) } :code
        }
    """)
    text = f"""
        .globl _start
        _start: movzbl data + 2, %edi; mov $60, %eax; syscall
        .section .rodata; data: .byte {SEQUENCE}
    """
    old = tools.link(
        tmp_path / "old", text, "-static", "-nostdlib", "-T", script, "-Wl,--build-id=none"
    )
    assert [each["case"] for each in tools.rewrite(old, tmp_path / "new")] == ["slack"]
    assert run([tmp_path / "new"], check=False).returncode == 0xEF


def test_variables_in_the_last_page_of_code_are_dealt_with_at_load_time(tools, run, tmp_path):
    program = link(tools, tmp_path / "program", f"unsigned char data[] = {{{SEQUENCE}}};")
    done = run([program], env=tools.at_load)
    assert " slack " in done.stderr
    assert done.stdout == run([program]).stdout


def test_constants_on_a_page_with_code_are_left(tools, tmp_path):
    old = link(tools, tmp_path / "old", f"const unsigned char data[] = {{{SEQUENCE}}};")
    assert [each["case"] for each in tools.attempt(old, tmp_path / "new")["occurrences"]] == [
        "data"
    ]
