"""What the plug-in cannot follow is an error at its line."""

import re

import pytest

from sealed import sealing
from support.programs import SOURCE, run

PRELUDE = """#include <privcall/sealed.h>
typedef unsigned long size_t;
void *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);
void *calloc(size_t, size_t), *realloc(void *, size_t);
int memcmp(const void *, const void *, size_t);
void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
struct s { int id PRIVCALL_SEALED; char pin[4] PRIVCALL_SEALED_UNCHECKED; int plain; } g, *p;
struct outer { struct s inner; };
struct old { int first, second; struct s head; char text[1]; } *m;
void take(const void *), by_value(struct s);
struct s give(void);
"""
ESCAPES = "the address of sealed field 's.id' escapes"
BY_VALUE = "cannot be passed or returned by value"
HOW_MANY, RUNS_OVER = "cannot tell how many", "cannot follow sealed field 's.id' through"
ONLY_FIELDS = "only a field of a struct can be sealed"
IN_UNION = "whether sealed field 's.id' is in use in its union"
ONLY_INTEGERS = "only integers and pointers of up to 64 bits"

# A line of a function's body, and what is said of it.
STATEMENTS = {
    "take(&p->id);": ESCAPES,
    "int *q = &(g.id); take(q);": ESCAPES,
    "__atomic_fetch_add(&p->id, 1, 0);": ESCAPES,
    "static int *q = &g.id; take(q);": ESCAPES,
    "take(p->pin);": "the address of sealed field 's.pin' escapes",
    "take(&p->pin[1]);": "the address of sealed field 's.pin' escapes",
    "by_value(g);": BY_VALUE,
    "g = give();": BY_VALUE,
    "__builtin_va_list list; g = __builtin_va_arg(list, struct s);": BY_VALUE,
    "p->plain = (p ? g : *p).id;": "cannot follow 's.id' in a temporary",
    "char bytes[64]; memcpy(bytes, p, sizeof *p);": "field 's.id' through memcpy",
    "struct outer o; memcpy(&o, p, sizeof *p);": "field 's.id' through memcpy",
    "p->plain = memcmp(p, &g, sizeof g);": "through memcmp",
    "p = realloc(p, 99);": "through realloc",
    "qsort(p, 2, sizeof *p, 0);": "through qsort",
    "memset(p, 0, sizeof *p + 99);": "cannot tell how many 'struct s'",
    "p = calloc(1, sizeof *p + 99);": "cannot tell how many 'struct s'",
    "p = realloc((void *)p, 99);": "through realloc",
    "qsort((void *)p, 2, sizeof *p, 0);": "through qsort",
    "m = calloc(1, sizeof *m + g.plain - 1);": HOW_MANY,
    "memcpy(m, m + 9, __builtin_offsetof(struct old, text) + g.plain);": HOW_MANY,
    "size_t size = sizeof *m + 99; m = calloc(1, size);": HOW_MANY,
    "memset(&m->head, 0, sizeof *m);": HOW_MANY,
    "p = calloc(1, sizeof *m);": HOW_MANY,
    "memset(p, 0, sizeof p->id);": "ends inside sealed field 's.id'",
    "void *q = calloc(1, sizeof *p); p = q;": "cannot tell what this calloc makes",
    "memset(&m->second, 0, sizeof *m - __builtin_offsetof(struct old, second));": RUNS_OVER,
    "memcpy(&m->first, m->text, g.plain);": RUNS_OVER,
    "struct outer o = {.inner = g, .inner.plain = 1};": "overrides part of it",
    "struct { int x; struct s y; } r[4] = {[0 ... 2] = {3}, [1].y.id = 5};": "overrides part of it",
    "p->plain = __builtin_offsetof(struct s, pin[1]);": "offsetof cannot reach into",
    "int local PRIVCALL_SEALED;": ONLY_FIELDS,
}
DECLARATIONS = {
    "int *address = &g.id;": ESCAPES,
    "int global PRIVCALL_SEALED;": ONLY_FIELDS,
    "typedef int name PRIVCALL_SEALED;": ONLY_FIELDS,
    "void f(int parameter PRIVCALL_SEALED);": ONLY_FIELDS,
    "struct PRIVCALL_SEALED t { int x; };": ONLY_FIELDS,
    "void f(struct s copy) {}": BY_VALUE,
    "struct s f(void) { return g; }": BY_VALUE,
    "struct t { double x PRIVCALL_SEALED; };": f"cannot seal 't.x': {ONLY_INTEGERS}",
    "struct t { __int128 x PRIVCALL_SEALED; };": ONLY_INTEGERS,
    "struct t { _Atomic int x PRIVCALL_SEALED; };": ONLY_INTEGERS,
    "struct t { struct s x PRIVCALL_SEALED; };": ONLY_INTEGERS,
    "struct t { PRIVCALL_SEALED struct { int x, y; }; };": "cannot seal 't.(unnamed)'",
    "struct t { int x : 3 PRIVCALL_SEALED; };": "it is a bit-field",
    "struct t { int x PRIVCALL_SEALED PRIVCALL_SEALED_UNCHECKED; };": "both annotations",
    "struct t { char x[4097] PRIVCALL_SEALED; };": "more than 4096 elements",
    "struct t { int n, x[] PRIVCALL_SEALED; };": "its length is unknown",
    "struct t { int n; struct s x[0]; };": "its length is unknown",
    "struct h { int n; struct s x[]; }; struct t { struct h x; };": "its length is unknown",
    "struct __attribute__((packed)) t { int x PRIVCALL_SEALED; };": "do not pack",
    "union t { int x PRIVCALL_SEALED; };": "make it a struct",
    "union t { struct s x; } h; void f(union t *q) { *q = h; }": IN_UNION,
    "union t { struct s x; } h; void f(void) { memset(&h, 0, sizeof h); }": IN_UNION,
    "union { struct s x; } h; struct t { long x; } t; void f(void) { t = *(struct t *)&h; }": (
        "cannot follow sealed field 's.id' as part of"
    ),
    "struct { struct { int v; } x PRIVCALL_SEALED; } h; int *t = &h.x.v;": "escapes",
    "_Atomic struct s shared;": "cannot be atomic",
    "_Thread_local struct s own;": "each thread's copy of 'own'",
    "__attribute__((weak)) struct s spare = {1};": "each weak definition",
    "struct s *unnamed = &(struct s){1};": "static compound literal",
}
FUNCTION_POINTERS = {
    "void f(void (*g)(void)) { take(&g); }": "'g' is not sealed",
    "void (*h)(void); void f(void) { *(void **)&h = 0; }": "cast its value, not its address",
    "void (*h)(void); void f(void) { void load(void *); load(&h); }": "not its address",
    "struct { void (*call)(void); } h; void *t = &h.call;": "not its address",
    "void (*h)(void); void f(void) { __atomic_store_n(&h, 0, 0); }": "cannot be atomic",
    "void (*h)(void); void f(void) { __sync_lock_release(&h); }": "cannot be atomic",
    "union { void (*call)(void); } h; void f(void) { take(&h.call); }": "is not sealed",
    "union { void (*all[2])(void); } h; void f(void) { (*h.all)(); }": "is not sealed",
    "union { void (*call)(void); } h; void f(void) { (*(void (**)(void))&h)(); }": "does not hold",
}
# These are found only once the code is generated.
LATE = {
    'void f(void) { __asm__ volatile("" : "+m"(p->id)); }': "cannot follow this use of 's.id'",
    "void f(int (*rows)[g.id]) { take(rows + 1); }": "cannot follow this use of a sealed field",
    "void *f(void) { return __builtin_return_address(0); }": "the return address is sealed",
}
COUNTED = "char data[] __attribute__((counted_by(n)));"
SEALED_COUNT = "counted_by cannot read sealed field 'n'"
# Features of later versions of clang, each with the first that has it.
NEWER = {
    "void f(void) { __builtin_memset_inline(&m->second, 0, 64); }": (15, RUNS_OVER),
    f"struct t {{ int n PRIVCALL_SEALED; {COUNTED} }};": (18, SEALED_COUNT),
    f"struct t {{ struct {{ int n PRIVCALL_SEALED; }}; {COUNTED} }};": (18, SEALED_COUNT),
    "void f(void) { struct s a = {.pin = {\n#embed __FILE__ limit(4)\n}}; }": (19, "#embed into"),
}


def errors_by_line(compile_text, lines, *options):
    """Compiles all the lines at once, each with names of its own."""
    text = PRELUDE + "".join(
        re.sub(r"\b([fth])\b(?!')", rf"\g<1>{i}", line) + "\n" for i, line in enumerate(lines)
    )
    result = compile_text(text, "-w", "-ferror-limit=0", options=options)
    assert result.returncode == 1, result.stderr
    found = {line: [] for line in lines}
    for number, message in re.findall(r"^t\.c:(\d+):\d+: error: (.*)", result.stderr, re.M):
        index = int(number) - PRELUDE.count("\n") - 1
        assert index >= 0, message
        found[lines[index]].append(re.sub(r"'t\d+\.", "'t.", message))
    return found


@pytest.mark.parametrize(
    ("expected", "options"),
    [
        ({f"void f(void) {{ {line} }}": said for line, said in STATEMENTS.items()}, []),
        (DECLARATIONS, []),
        (FUNCTION_POINTERS, ["function-pointers"]),
        (LATE, ["return-addresses", "spills=ignore"]),
    ],
    ids=["statements", "declarations", "function pointers", "late"],
)
def test_each_error_is_at_its_line(compile_text, expected, options):
    found = errors_by_line(compile_text, list(expected), *options)
    wrong = {line: said for line, said in found.items() if expected[line] not in " ".join(said)}
    assert wrong == {}


@pytest.mark.parametrize("text", NEWER)
def test_a_newer_feature_is_refused_by_the_plug_in_or_unknown_to_clang(compile_text, text):
    since, said = NEWER[text]
    result = compile_text(PRELUDE + text, "-Werror=unknown-attributes")
    assert result.returncode == 1
    assert (said in result.stderr) == (sealing.version() >= since), result.stderr


def test_what_only_looks_like_an_escape_compiles(compile_text):
    body = """take(p), take(&p->plain);
        p->plain = sizeof &p->id + sizeof p->pin + __builtin_offsetof(struct s, pin);
        __typeof__(p->id) copy = _Generic(0, int: p->id, default: &p->id);
        memset(&m->first, 0, 2 * sizeof(int)), memset(m->text, 0, g.plain);
        take((char *)calloc(1, sizeof g));
        char bytes[sizeof g];
        memcpy(bytes, (char *)p, sizeof bytes), take(bytes), p->id = copy;"""
    result = compile_text(f"{PRELUDE}void f(void) {{ {body} }}", "-O2", options=["spills=ignore"])
    assert (result.returncode, result.stderr) == (0, "")


def test_a_function_pointer_may_be_cleared_and_copied_by_its_address(compile_text):
    body = "void (*a)(void), (*b)(void); memset(&a, 0, sizeof a); memcpy(&b, &a, sizeof a);"
    result = compile_text(f"{PRELUDE}void f(void) {{ {body} }}", options=["function-pointers"])
    assert result.returncode == 0, result.stderr


def test_an_ordinary_mistake_gets_only_clangs_own_error(compile_text):
    result = compile_text(PRELUDE + "struct t { nothing x PRIVCALL_SEALED; } y = {p->none};")
    assert result.returncode == 1 and "unknown type name 'nothing'" in result.stderr
    assert "seal" not in result.stderr


@pytest.mark.parametrize("compiler", [[sealing.CLANG], [sealing.CLANG, "-w"], ["gcc"], ["g++"]])
def test_building_without_the_plug_in_is_an_error(compiler):
    command = [*compiler, f"-I{SOURCE}/include", "-fsyntax-only", "-x"]
    language = "c++" if compiler == ["g++"] else "c"
    result = run([*command, language, "-"], stdin="#include <privcall/sealed.h>\n", check=False)
    assert result.returncode == 1 and "pkg-config --cflags privcall-sealed" in result.stderr


def test_preprocessing_first_does_not_get_round_that(build, compile_text):
    text = run([sealing.CLANG, *sealing.cflags(build), "-E", "-"], stdin=PRELUDE).stdout

    assert compile_text(text).returncode == 0
    result = run([sealing.CLANG, "-fsyntax-only", "-xc", "-"], stdin=text, check=False)
    assert "sealed fields need the plug-in" in result.stderr


@pytest.mark.parametrize("flag", ["-flto", "-save-temps", "-fcommon", "-mcmodel=large", "-m32"])
def test_a_flag_that_would_leave_something_unsealed_is_refused(compile_text, flag):
    result = compile_text(PRELUDE, flag)
    assert result.returncode == 1 and "privcall-sealed: cannot seal with" in result.stderr


def test_the_legacy_pass_manager_is_refused(compile_text):
    result = compile_text(PRELUDE, "-flegacy-pass-manager")
    reason = "cannot seal with" if sealing.version() == 14 else "-flegacy-pass-manager"
    assert result.returncode == 1 and reason in result.stderr


@pytest.mark.parametrize("flag", ["-fsanitize=thread", "-fexceptions"])
def test_a_flag_that_would_break_the_program_is_refused(compile_text, flag):
    result = compile_text(PRELUDE, flag, options=["return-addresses"])
    assert result.returncode == 1 and f"cannot seal with {flag}" in result.stderr


def test_a_misspelt_option_is_refused(compile_text):
    result = compile_text(PRELUDE, options=["return-adresses"])
    assert result.returncode == 1 and "no option 'return-adresses'" in result.stderr
