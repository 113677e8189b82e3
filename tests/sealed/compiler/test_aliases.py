"""An expression that shows sealed bytes under another type is an error that names the field."""

import re

import pytest

PRELUDE = """#define _GNU_SOURCE
#include <privcall/sealed.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>
#define SEALED PRIVCALL_SEALED_UNCHECKED
#define AT(pointer, member) ((char *)(pointer) + offsetof(__typeof__(*(pointer)), member))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
struct base { long kind; };
struct link { struct link *next; };
struct s { struct base base; char name[8]; long id SEALED; int count; struct link link; };
struct twin { long kind; char name[8]; long id SEALED; };
struct alike { long kind; char name[8]; long id; };
struct checked { long kind; char name[8]; int id PRIVCALL_SEALED; };
struct shifted { long kind; char name[16]; long id SEALED; };
struct first { char id SEALED; };
struct outer { struct s head; int tag; struct s rest[3]; struct link list; };
struct message { long id SEALED; char text[]; };
struct slot { _Alignas(8) char bytes[64]; };
struct chunk { size_t size; char bytes[1]; };
union either { struct s *sealed; struct alike *plain; };
struct s a, b, many[4], *p; struct alike plain, *q; struct first one; struct outer o;
struct base *base; struct link *link_; struct message *m; struct slot slot; struct chunk *chunk;
struct handle *handle; char bytes[256], *text; void *any; long x, words[32], *pool; size_t n;
void take(void *);
"""

CASTS = [
    "((struct alike *)&a)->id = 1;",
    "q = (struct alike *)p;",
    "q = p;",
    "q = (void *)p;",
    "q = (struct alike *)(char *)&a;",
    "q = (struct alike *)(uintptr_t)p;",
    "q = (struct alike *)(struct base *)p;",
    "q = (struct alike *)(struct handle *)p;",
    "q = (struct alike *)many;",
    "q = (struct alike *)&many[n];",
    "q = (struct alike *)&p[n];",
    "q = (struct alike *)&o.rest[1];",
    "q = (struct alike *)AT(&o, rest[n]);",
    "q = (struct alike *)&o;",
    "q = (struct alike *)&a.base;",
    "q = n ? any : (void *)p;",
    "q = (void *)p ?: any;",
    "q = (n++, (void *)p);",
    "q = ({ (void *)p; });",
    "q = (any = p);",
    "q = __builtin_assume_aligned(p, 8);",
    "q = *(struct alike **)&p;",
    "q = (union either){.sealed = p}.plain;",
    "q = ((union either)p).plain;",
    "static struct alike *kept = (struct alike *)&a;",
    "plain = *(struct alike *)p;",
    "take((struct checked *)p);",
    "take((struct shifted *)p);",
    "take((long (*)[4])p);",
    "p = (struct s *)q;",
    "p = (void *)&plain;",
    "p = (struct s *)(uintptr_t)&plain;",
    "x = ((struct s *)&plain)->id;",
    "p = *(struct s **)&q;",
]
OFFSETS = [
    "*(long *)AT(p, id) = 1;",
    "x = *(long *)AT(p, id);",
    "*AT(p, id) = 1;",
    "x = *AT(p, id);",
    "AT(p, id)[n] ^= 1;",
    "((char *)p)[offsetof(struct s, id) + n]++;",
    "*(long *)((uintptr_t)p + offsetof(struct s, id)) = 1;",
    "*(long *)(offsetof(struct s, id) + (uintptr_t)&a) = 1;",
    "*(long *)(16 + (uintptr_t)&a) = 1;",
    "*(long *)(any + offsetof(struct s, id)) = 1;",
    "*(long *)((char *)&o.list + offsetof(struct s, id)) = 1;",
    "*(long *)(text + n * sizeof a + offsetof(struct s, id)) = 1;",
    "*(long *)((char *)p + offsetof(struct alike, id)) = 1;",
    "*(long *)((char *)p + (size_t)&((struct alike *)0)->id) = 1;",
    "*(long *)((char *)p + (n ? 0 : offsetof(struct s, id))) = 1;",
    "const size_t at = offsetof(struct s, id); *(long *)(text + at) = 1;",
    "*(long *)AT(&o, rest[n].id) = 1;",
    "*(long *)((char *)&o + offsetof(struct outer, rest) + offsetof(struct s, id)) = 1;",
    "*(long *)((char *)many + 3 * sizeof a + 16) = 1;",
    "*(long *)((char *)&p->count - 8) = 1;",
    "*(long *)(p->name + 4) = 1;",
    "((char *)p)[23] = 1;",
    "((long *)p)[2] = 1;",
    "x = ((long *)p)[n];",
    "((unsigned char *)p)[n] = 0;",
    "(&p->base.kind)[2] = 1;",
    "(&p->base)[2].kind = 1;",
    "__atomic_store_n(AT(p, id), 1, 0);",
    "__sync_fetch_and_add(AT(p, id), 1);",
    "take(AT(p, id));",
    "any = AT(p, id);",
    "char *kept = (char *)p + 16;",
]
CALLS = [
    "memset((char *)p, 0, n);",
    "memset((char *)p, 0, 20);",
    "memset((char *)p + 8, 0, 16);",
    "memset((char *)p + n, 0, sizeof *p - n);",
    "memset(AT(p, id), 0, 8);",
    "memset(AT(p, name), 0, sizeof *p - offsetof(struct s, name));",
    "memset(p->name, 0, sizeof *p - n);",
    "memset((char *)&p->base.kind, 0, n);",
    "memset(n ? (char *)p : text, 0, sizeof *p);",
    "bzero(AT(p, id), n);",
    "explicit_bzero(AT(p, id), 8);",
    "__builtin_memset(AT(p, id), 0, 8);",
    "__builtin___memset_chk(AT(p, id), 0, 8, n);",
    "memcpy((char *)p, bytes, sizeof *p);",
    "memcpy((char *)p, any, n);",
    "memcpy((char *)p, (char *)q, sizeof *q);",
    "memcpy((char *)q, (char *)p, sizeof *q);",
    "memcpy(AT(p, id), &x, 8);",
    "memcpy(&x, AT(p, id), 8);",
    "memcpy(bytes, AT(p, id), 8);",
    "memmove(AT(&a, id), AT(&b, id), 8);",
    "mempcpy((void *)(uintptr_t)p, bytes, sizeof *p);",
    "__builtin___memcpy_chk((char *)p, bytes, sizeof *p, n);",
    "memccpy((char *)p, bytes, 0, sizeof *p);",
    "bcopy((char *)&a, (char *)&b, sizeof a);",
    "x = memcmp((char *)&a, (char *)&b, sizeof a);",
    "any = memchr(p, 0, sizeof *p);",
    "strncpy((char *)p, text, sizeof *p);",
    "strcpy(AT(p, id), text);",
    "snprintf((char *)p, sizeof *p, text, 0);",
    "x = read(0, p, sizeof *p);",
    "x = read(0, (char *)many + n, sizeof many - n);",
    "x = pread(0, (char *)&o, n, 0);",
    "x = recv(0, p, sizeof *p, 0);",
    "x = fread(p, sizeof *p, n, stdin);",
    "x = fread((char *)p, 8, 3, stdin);",
    "size_t __fread_chk(void *, size_t, size_t, size_t, FILE *); __fread_chk(p, 8, 8, 3, stdin);",
    "ssize_t __read_chk(int, void *, size_t, size_t); __read_chk(0, p, 24, n);",
    "text = fgets((char *)p, sizeof *p, stdin);",
    "x = getrandom(p, sizeof *p, 0);",
    "x = write(1, p, sizeof *p);",
    "x = fwrite(many, sizeof *many, 4, stdout);",
    "any = realloc((char *)p, n);",
    "qsort((char *)many, 4, sizeof *many, any);",
]
FIRST_FIELD = [
    "*(char *)&one = 1;",
    "x = *(char *)&one;",
    "x = *(long *)&one;",
    "x = ((struct first *)&x)->id;",
    "x = ((struct first *)base)->id;",
    "strcpy((char *)&one, text);",
    "take(AT(&one, id));",
]
RIGHT = [
    "p = malloc(sizeof *p), free(p), free((char *)p);",
    "p = (struct s *)aligned_alloc(8, n), p = any, p = (struct s *)(uintptr_t)n;",
    "take(p), take((char *)p), take(&one), take(many + n), take(&o.rest[n]);",
    "take((char *)many + sizeof *many), take(AT(&o, rest)), take(AT(&o, rest[n]));",
    "base = (struct base *)p, p = (struct s *)base, x = *(long *)p;",
    "p = (struct s *)&o, take((struct outer *)p), take((struct outer *)&o.head);",
    "((struct twin *)p)->id = 1, p = (struct s *)(struct twin *)any;",
    "handle = (struct handle *)p, p = (struct s *)handle;",
    "p = CONTAINER_OF(link_, struct s, link), p = CONTAINER_OF(&a.link, struct s, link);",
    "p = CONTAINER_OF(&o.list, struct s, link), p = CONTAINER_OF(text, struct s, name);",
    "take(CONTAINER_OF(p, struct outer, rest[1])), take(CONTAINER_OF(p, struct outer, head));",
    "p = (struct s *)((char *)link_ - n), p = (struct s *)((char *)&a.link - 32);",
    "*(int *)AT(p, count) = 1, AT(p, name)[n] = 0, *(int *)AT(&o, rest[n].count) = 1;",
    "*(int *)((char *)p + n) = 1, memcpy((char *)p + n, &x, sizeof x);",
    "p->name[n] = p->name[n - 1], *(p->name + n - 1) = 0, text = p->name + sizeof p->name;",
    "(p->name + sizeof p->name)[-n] = 0, *(long *)p->name = 0;",
    "p = (struct s *)bytes, p = (struct s *)(text + n), p = (struct s *)words;",
    "p = (struct s *)pool, p = (struct s *)&words[8], p = (struct s *)&slot;",
    "p = (struct s *)chunk->bytes, take((struct first *)chunk->bytes), p = (struct s *)(q + 1);",
    "q = (struct alike *)(p + 1), memset((char *)(p + 1), 0, n), ((char *)p)[sizeof *p + n] = 0;",
    "q = (struct alike *)m->text, m->text[n] = 0, x = read(0, m->text, n - sizeof *m);",
    "p = (struct s *)((uintptr_t)p & ~1UL), x = (char *)p - (char *)many;",
    "x = (uintptr_t)p + offsetof(struct s, id), x = text < AT(p, id);",
    "x = posix_memalign((void **)&p, 8, sizeof *p);",
    "memcpy((char *)p, bytes, 16), x = read(0, p, offsetof(struct s, id));",
    "x = read(0, p->name, n), strcpy(p->name, text), memset(AT(p, name), 0, n);",
    "memset(&p->count, 0, sizeof *p - offsetof(struct s, count));",
    "__sync_fetch_and_add((long *)p, 1);",
    "x = sizeof(char) == 8 ? *(long *)&p->name[7] : p->name[7];",
    "text = (char *)p" + " + (n ? 64 : 128)" * 40 + ";",
    "x = ((unsigned char *)p)[n], memcpy(bytes, (char *)p, sizeof *p);",
    "x = memcmp(bytes, (char *)p, sizeof *p) + write(1, (char *)p, sizeof *p);",
    "((volatile char *)p)[n] = 0, ((volatile char *)p)[offsetof(struct s, id)] ^= 1;",
]
FUNCTION_POINTERS = {
    "void (*h)(void); x = *(uintptr_t *)&h;": "a sealed function pointer",
    "struct ops { void (*run)(void); } h; pool = (long *)&h;": "sealed field 'ops.run'",
    "struct ops { void (*run)(void); } *h = (void *)base;": "sealed field 'ops.run'",
    "(*(void (**)(void))&any)();": "a sealed function pointer",
}
FLAGS = [(), ("-O2", "-D_FORTIFY_SOURCE=3")]


def errors(compile_text, lines, *flags, options=()):
    """What is said of each line, as the body of a function."""
    text = PRELUDE + "".join(f"void f{i}(void) {{ {line} }}\n" for i, line in enumerate(lines))
    result = compile_text(text, "-w", "-ferror-limit=0", *flags, options=options)
    found = {line: [] for line in lines}
    for number, message in re.findall(r"^\S+:(\d+):\d+: error: (.*)", result.stderr, re.M):
        index = int(number) - PRELUDE.count("\n") - 1
        assert index >= 0, message
        found[lines[index]].append(message)
    assert result.returncode == any(found.values()), result.stderr
    return found


def unhelpful(found, name):
    """The lines that did not get one error, with the name in it and advice after that."""
    pattern = re.compile(f"{re.escape(name)}.*; ")
    return {
        line: said for line, said in found.items() if len(said) != 1 or not pattern.search(said[0])
    }


@pytest.mark.parametrize("flags", FLAGS, ids=["plain", "fortified"])
@pytest.mark.parametrize(
    ("lines", "field"),
    [(CASTS, "s.id"), (OFFSETS, "s.id"), (CALLS, "s.id"), (FIRST_FIELD, "first.id")],
    ids=["casts", "offsets", "calls", "first field"],
)
def test_sealed_bytes_under_another_type_are_refused_by_name(compile_text, lines, field, flags):
    assert unhelpful(errors(compile_text, lines, *flags), f"sealed field '{field}'") == {}


def test_so_are_sealed_function_pointers(compile_text):
    found = errors(compile_text, list(FUNCTION_POINTERS), options=["function-pointers"])
    for line, name in FUNCTION_POINTERS.items():
        assert unhelpful({line: found[line]}, name) == {}


@pytest.mark.parametrize("value", ["(struct alike *)&a", "AT(&a, id)", "{AT(&a, id)}"])
def test_so_is_the_initialiser_of_a_global(compile_text, value):
    result = compile_text(f"{PRELUDE}void *kept = {value};")
    assert result.returncode == 1 and "sealed field 's.id'" in result.stderr


@pytest.mark.parametrize("flags", FLAGS, ids=["plain", "fortified"])
def test_ordinary_casts_and_offsets_compile(compile_text, flags):
    found = errors(compile_text, RIGHT, *flags, options=["spills=ignore"])
    assert {line: said for line, said in found.items() if said} == {}


def test_a_function_of_the_programs_own_may_have_a_name_from_the_c_library(compile_text):
    text = """#include <privcall/sealed.h>
        struct file { int mode PRIVCALL_SEALED; };
        int send(int to, struct file *file, int flags);
        int f(struct file *file) { return send(1, file, 8); }"""
    assert compile_text(text).returncode == 0
