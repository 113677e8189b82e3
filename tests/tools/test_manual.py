"""Each command's parser, --help, man page and completion know the same options."""

import re
import shlex

import pytest

from support.programs import SOURCE, run

# Where each command parses its options.
PARSERS = {
    "build": ["tools/build/options.c"],
    "inspect": ["tools/inspect/command.c"],
    "key": ["tools/key/main.c"],
    "serve": ["tools/serve/main.c"],
    "run": ["tools/run/main.c"],
    "enable": ["tools/enable/enable.c"],
    "disable": ["tools/enable/disable.c"],
    "status": ["tools/status/main.c"],
    "doctor": ["tools/doctor/main.c"],
    "audit": ["tools/audit/main.c", "tools/audit/key_search/main.c"],
    "bench": ["tools/bench/main.c"],
    "scan": ["tools/scan/main.c"],
    "rewrite": ["tools/rewrite/main.c"],
}
MARKS = {"scan": pytest.mark.mechanisms, "rewrite": pytest.mark.mechanisms}
each_command = pytest.mark.parametrize(
    "command", [pytest.param(name, marks=MARKS.get(name, ())) for name in PARSERS]
)


def help_of(build, *command):
    outcome = run([build / "bin/privcall", *command, "--help"])
    assert outcome.stderr == ""
    return outcome.stdout


def section(text, heading):
    return re.search(rf"^{heading}s?:\n((?: .*\n)+)", text, re.MULTILINE)[1]


def terms(text, heading):
    return re.findall(r"^  (\S.*?)(?:  |$)", section(text, heading), re.MULTILINE)


def options_in(text):
    return {word for term in terms(text, "Option") for word in re.findall(r"(?<!\S)-[\w-]+", term)}


def parsed_options(command):
    code = "".join((SOURCE / path).read_text() for path in PARSERS[command])
    return {
        *(["-h", "--help"] if "pc_read_command_line(" in code else []),
        *re.findall(r'\{"(--?\w[\w-]*)",\s+\.(?:flag|value|take) =', code),
        *re.findall(r'strcmp\([^,]+, "(--?\w[\w-]*)"\)', code),
    }


def page(build, *name):
    env = {"MANWIDTH": "200", "LC_ALL": "C.UTF-8"}
    outcome = run(["man", "--warnings", "-M", build / "share/man", *name], env=env)
    assert outcome.stderr == ""
    return outcome.stdout


def complete(build, *words):
    """What bash is offered for the last word. FILES stands for readline's own file names."""
    script = f"""
        source {shlex.quote(str(SOURCE / "packaging/completion/privcall.sh"))}
        compopt() {{ echo FILES; }}
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _privcall
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    outcome = run(["bash", "-c", script, "bash", build / "bin/privcall", *words])
    assert outcome.stderr == ""
    return set(outcome.stdout.split())


@pytest.mark.mechanisms
def test_the_program_its_page_and_its_completion_list_every_command(build):
    assert terms(help_of(build), "Command") == list(PARSERS)
    assert complete(build, "") == set(PARSERS)
    assert complete(build, "-") == options_in(help_of(build)) == {"-h", "--help", "--version"}
    assert re.findall(r"privcall-(\w+)\(1\)", page(build, "1", "privcall")) == list(PARSERS)


@each_command
def test_help_has_the_parsers_options_exit_codes_and_an_example(build, command):
    text = help_of(build, command)

    assert text.startswith(f"usage: privcall {command} ")
    assert options_in(text) == parsed_options(command)
    assert "2" in terms(text, "Exit status")
    assert f"privcall {command}" in section(text, "Example")
    assert max(map(len, text.splitlines())) <= 80
    assert run([build / "bin/privcall", command, "-h"]).stdout == text


@each_command
def test_a_wrong_option_exits_with_2(build, command):
    outcome = run([build / "bin/privcall", command, "--no-such-option"], check=False)
    assert (outcome.returncode, outcome.stdout) == (2, "") and outcome.stderr


@each_command
def test_the_man_page_has_every_word_of_the_help(build, command):
    def words(text):
        return "".join(text.replace("`", "").split())

    shown = words(page(build, "1", f"privcall-{command}"))
    text = help_of(build, command).removeprefix("usage: ")
    for part in re.split(r"\n\n(?:[A-Z][\w ]+:\n)?", text):
        assert words(part) in shown


@each_command
def test_completion_offers_the_options_in_the_help(build, command):
    assert complete(build, command, "-") == options_in(help_of(build, command))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ins", "inspect"),
        ("inspect ", "FILES"),
        ("build -o ", "FILES"),
        ("build --name ", ""),
        ("build --bindings ", "python go rust"),
        ("build v.c -- --de", "FILES"),
        ("key ", "generate link list show revoke"),
        ("key link ", "FILES"),
        ("rewrite app -o ", "FILES"),
        ("bench --pace ", "dense sparse"),
        ("bench --pace = s", "sparse"),
        ("bench --only idle,o", "idle,one-core idle,open"),
        ("run -- sha256su", "sha256sum"),
        ("run sha256sum --j", "FILES"),
        ("run --sess", "--session-keys"),
        ("run --session-keys =", "process pkey"),
        ("run --session-keys = pk", "pkey"),
        ("run --session-keys sha256su", "sha256sum"),
        ("run --session-keys = pkey -- sha256su", "sha256sum"),
        ("run --session-keys -- sha256sum --j", "FILES"),
    ],
)
def test_completion_offers_what_fits_the_place(build, line, offered):
    assert complete(build, *line.split(" ")) == set(offered.split())


def test_completion_offers_the_parts_that_bench_has_and_process_ids(build):
    names = re.search(
        r"pc_part_names\[\] = \{(.*?)\}", (SOURCE / "tools/bench/results.h").read_text(), re.S
    )
    assert complete(build, "bench", "--only", "") == set(re.findall(r'"(.*?)"', names[1]))
    assert "1" in complete(build, "audit", "--pid", "1")


@pytest.mark.slow
def test_every_public_function_has_a_man_page(build):
    headers = [SOURCE / f"include/privcall/{name}.h" for name in ("privcall", "vault", "region")]
    code = "".join(header.read_text() for header in headers)
    names = set(re.findall(r"^[\w#].*?\b(privcall_\w+)\(", code, re.MULTILINE))
    names = {name for name in names if not name.startswith("privcall_sink_")}  # behind macros

    assert {"privcall_open", "privcall_put", "privcall_region_view"} <= names
    for name in [*names, "privcall", "PRIVCALL_DEFINE", "PRIVCALL_DEFINE_SETUP"]:
        assert f"{name}(" in page(build, "3", name).split("SYNOPSIS")[1].split("DESCRIPTION")[0]
