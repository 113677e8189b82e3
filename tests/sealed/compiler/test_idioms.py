"""Unions, flexible arrays, wrapped fields, and the function pointers that stay plain."""

import re
from pathlib import Path

import pytest

from sealed import sealing
from support.programs import SOURCE, run

IDIOMS = (Path(__file__).parent / "programs/kernel_idioms.c").read_text()
CLAIMS, HIDING = 12, {3, 9, 10}
TARGETS = ["x86-64", pytest.param("riscv", marks=pytest.mark.guest)]
POINTERS = """typedef void function(void); function g;
struct ops { function *open, *close; void *data; union { function *either; long or; }; };
function *hook;
void f(struct ops *o) { o->open = o->close = o->either = hook; o->data = g; }
"""


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("level", "is_null_plain"), [("-O0", False), ("-O2", True)])
def test_the_idioms_of_a_kernel_work_sealed(build, emitted, target, level, is_null_plain):
    options = ["function-pointers", "spills=ignore", *["plain-null"] * is_null_plain]
    claims = emitted(target, IDIOMS, level, *sealing.cflags(build, *options))
    assert claims == [1] * (CLAIMS - 1) + [is_null_plain]


def test_unsealed_only_the_claims_about_hiding_fail(emitted):
    claims = emitted("x86-64", IDIOMS, *sealing.UNSEALED)
    assert {i for i, holds in enumerate(claims) if not holds} == HIDING


def verdicts(result):
    assert result.returncode == 0, result.stderr
    return dict(re.findall(r"remark: function pointer '(\S+)' (.*)", result.stderr))


def test_a_pointer_that_a_union_leaves_plain_is_reported_unasked(compile_text):
    found = verdicts(compile_text(POINTERS, options=["function-pointers"]))
    assert list(found) == ["ops.either"] and "it is in a union" in found["ops.either"]


@pytest.mark.parametrize(
    "text", ["ops.cl* it is lent\n", "\ufeff# A comment.\r\n\r\n  ops.cl*\tit is lent \r\n"]
)
def test_each_pointer_is_listed_with_its_reason(compile_text, tmp_path, text):
    (tmp_path / "list").write_text(text)
    options = ["function-pointers", "list-pointers", f"plain-pointers={tmp_path}/list"]
    result = compile_text(POINTERS, "-O2", "-S", "-o-", options=options)

    found = verdicts(result)
    assert found.pop("ops.either").startswith("stays plain")
    assert found == {
        "hook": "is sealed",
        "ops.open": "is sealed",
        "ops.close": "stays plain: it is lent",
        "ops.data": "stays plain: its type is an integer or a pointer to data",
    }
    assert result.stdout.partition(".size\tf,")[0].count("privcall_detail_seal@") == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"\nops.open\n", "line 2: a line has a name and then a reason"),
        ("ops.open it is lent".encode("utf-16"), "in UTF-8"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(compile_text, tmp_path, content, cause):
    if content:
        (tmp_path / "list").write_bytes(content)
    result = compile_text(POINTERS, options=[f"plain-pointers={tmp_path}/list"])
    assert result.returncode == 1 and cause in result.stderr


@pytest.mark.parametrize("attribute", ["", "__attribute__((may_alias))"])
def test_may_alias_allows_a_cast_past_function_pointers(compile_text, attribute):
    text = f"""struct {attribute} sock {{ long common, other; }};
        struct request {{ long common; void (*call)(void); }};
        struct sock *f(struct request *r) {{ return (struct sock *)r; }}"""
    result = compile_text(text, options=["function-pointers"])
    assert (result.returncode == 0) == bool(attribute), result.stderr


@pytest.mark.long
def test_lua_runs_with_its_function_pointers_sealed(build, tmp_path):
    sources = Path(run([SOURCE / "scripts/program-sources"], timeout=600).stdout.strip(), "lua")
    files = [path for path in sources.glob("*.c") if path.name != "luac.c"]
    flags = sealing.cflags(build, "function-pointers", "list-pointers", "spills=ignore")
    command = [sealing.CLANG, "-DLUA_USE_POSIX", *flags, *files, *sealing.libs(build), "-lm"]
    found = verdicts(run(command, cwd=tmp_path, timeout=300))
    script = """local t = {3, 1, 2}; table.sort(t)
        for word in ("a b"):gmatch("%a") do t[#t + 1] = word end
        print(coroutine.wrap(function() pcall(coroutine.yield, table.concat(t)) end)())"""

    assert run([tmp_path / "a.out", "-e", script]).stdout == "123ab\n"
    assert found["CClosure.f"] == found["global_State.frealloc"] == "is sealed"
    assert "it is in a union" in found["Value.f"]
