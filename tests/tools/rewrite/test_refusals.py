"""What may be data, or may be entered midway, is reported and left alone."""

import pytest

from tools.rewrite.cases import (
    FAR_FROM_PADDING,
    NO_EXECUTABLE_STACK,
    WRPKRU,
    function,
    in_the_middle,
    library_source,
)

MOVE = f"mov ${WRPKRU}, %ebx"
# Three bytes, with nothing before it that a jump could take along.
SHORT = "2: wrpkru"
SWITCH = "jc 5f; jmp *%r8; 5:"


def alone(body, after=""):
    return library_source({"planted": body}, after)


LEFT = {
    "without an unwind entry": ("no-function", alone("", f"{MOVE}; ret")),
    "after the last return": ("unsure", alone(f"ret; {MOVE}")),
    "a table beside a switch": ("unsure", alone(f"{SWITCH} lea 1f(%rip), %rax; ret; 1: {MOVE}")),
    "a table after a call": ("unsure", alone(f"lea 1f(%rip), %rdi; call *%r8; 1: {MOVE}")),
    "a table that is called over": ("unsure", alone(f"call 1f; {MOVE}; 1: pop %rax")),
    "in a function that does not decode": ("unsure", alone(f"{MOVE}; ret; .byte 6")),
    "entered midway": ("unsure", alone(f"jc 1f + 1; 1: {MOVE}")),
    "entered midway from nearby": ("unsure", alone(f"1: {MOVE}", function("other", "jc 1b + 1"))),
    "entered midway from afar": (
        "unsure",
        alone(f"1: {MOVE}; {FAR_FROM_PADDING}", function("other", "jc 1b + 1")),
    ),
    "between two targets": ("too-short", alone(in_the_middle(f"jc 2f; jz 3f; {SHORT}; 3:"))),
    "before another function's target": (
        "too-short",
        alone(in_the_middle(f"jc 2f; {SHORT}; 3:"), function("other", "jmp 3b")),
    ),
    "before a pointer's target": (
        "too-short",
        alone(in_the_middle(f"jc 2f; {SHORT}; 3:"), ".data; .balign 8; .quad 3b"),
    ),
    "between two calls": ("too-short", alone(in_the_middle(f"call *%r8; {SHORT}; call *%r8"))),
    "short, beside a switch": ("too-short", alone(in_the_middle(f"{SWITCH} {SHORT}"))),
    "short, beside landing pads": (
        "too-short",
        alone(in_the_middle(f".cfi_personality 0x1b, return_address; {SHORT}")),
    ),
    "a change of the stack pointer": ("no-equivalent", alone(f"sub ${WRPKRU}, %rsp")),
    "a jump through a register's table": ("no-equivalent", alone(f"jmp *{WRPKRU}(%rbx)")),
    "with text relocations": ("changing", alone(f"{MOVE}; movabs $planted, %rax")),
}

# Each is one of the above without its obstacle.
CONTROLS = {
    "a case of a switch": alone(f"{SWITCH} ret; {MOVE}"),
    "after one target": alone(in_the_middle(f"jc 2f; {SHORT}")),
    "between two targets, near padding": alone(f"jc 2f; jz 3f; {SHORT}; 3:"),
    "after a branch over a lock prefix": alone(f"jc 1f; lock; 1: incl (%rdi); {MOVE}"),
}


@pytest.mark.parametrize("name", LEFT)
def test_a_doubtful_sequence_is_reported_and_nothing_is_written(tools, tmp_path, name):
    reason, text = LEFT[name]
    library = tools.link(tmp_path / "in.so", text, "-shared", "-nostdlib")
    report = tools.attempt(library, tmp_path / "out.so")
    assert [(each["rewritten"], each["case"]) for each in report["occurrences"]] == [
        (False, reason)
    ]


@pytest.mark.parametrize("name", CONTROLS)
def test_control_the_same_sequence_is_rewritten_without_the_doubt(tools, tmp_path, name):
    library = tools.link(tmp_path / "in.so", CONTROLS[name], "-shared", "-nostdlib")
    assert len(tools.rewrite(library, tmp_path / "out.so")) == 1


@pytest.mark.parametrize("before_padding", ["nop", "call *%r8"])
def test_padding_that_may_run_is_not_used(tools, tmp_path, before_padding):
    text = f"""
        .cfi_startproc; jc 2f; jz 3f; {SHORT}; 3: {before_padding}; .cfi_endproc
        {function("next", FAR_FROM_PADDING)}
        {NO_EXECUTABLE_STACK}
    """
    library = tools.link(tmp_path / "in.so", text, "-shared", "-nostdlib")
    assert tools.attempt(library, tmp_path / "out.so")["occurrences"][0]["case"] == "too-short"


def test_a_file_with_appended_data_is_not_made_longer(tools, tmp_path):
    library = tools.link(tmp_path / "in.so", alone(MOVE), "-shared", "-nostdlib")
    library.write_bytes(library.read_bytes() + b"an archive")
    assert tools.attempt(library, tmp_path / "out.so")["occurrences"][0]["case"] == "appended"


def test_what_is_left_at_load_time_is_an_error_with_its_reason(tools, run, tmp_path):
    library = tools.link(tmp_path / "in.so", LEFT["entered midway"][1], "-shared", "-nostdlib")
    env = {"LD_PRELOAD": f"{tools.at_load['LD_PRELOAD']}:{library}"}
    done = run(["true"], env=env, check=False)
    assert done.returncode == 99
    assert "the WRPKRU at 0x1003 cannot be rewritten: these bytes" in done.stderr
