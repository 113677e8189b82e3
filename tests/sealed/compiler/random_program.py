"""Writes a C program, from a seed, that gives `emit` the same numbers wherever it runs.

All its arithmetic is on uint64_t, and no expression has a side effect, so nothing is undefined.
"""

import random
from dataclasses import dataclass

FUNCTION = "operation"
SCALARS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SCALARS += ["_Bool", "pointer", FUNCTION]
ANNOTATIONS = ["PRIVCALL_SEALED", "PRIVCALL_SEALED", "PRIVCALL_SEALED_UNCHECKED", ""]
PRELUDE = """#include <privcall/sealed.h>
#include <stdint.h>
typedef char *pointer;
typedef uint64_t (*operation)(uint64_t);
void emit(uint64_t);
static uint64_t square(uint64_t x) { return x * x; }
static uint64_t turn(uint64_t x) { return x << 9 | x >> 55; }
static uint64_t call(operation f, uint64_t x) { return f ? f(x) : x; }
"""


@dataclass(frozen=True)
class Object:
    name: str
    type: str
    lengths: tuple[int, ...] = ()

    def declaration(self):
        return f"{self.type} {self.name}" + "".join(f"[{n}]" for n in self.lengths)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.structs = {}
        self.objects = []

    def new_object(self, name, type):
        rank = self.random.choice([0, 0, 0, 1, 1, 2] if type in SCALARS else [0, 1])
        return Object(name, type, tuple(self.random.randint(1, 3) for _ in range(rank)))

    def struct(self, name):
        choices = SCALARS + [*self.structs] * 2
        count = self.random.randint(2, 5)
        fields = [self.new_object(f"f{i}", self.random.choice(choices)) for i in range(count)]
        self.structs[name] = fields
        body = ""
        for field in fields:
            annotation = self.random.choice(ANNOTATIONS) if field.type in SCALARS else ""
            body += f"    {field.declaration()} {annotation};\n"
        return f"{name} {{\n{body}}};\n" + self.dump(name)

    def dump(self, type):
        body = ""
        for field in self.structs[type]:
            loops, place = "", f"p->{field.name}"
            for index, length in zip("ij", field.lengths, strict=False):
                loops += f"for (int {index} = 0; {index} < {length}; {index}++) "
                place += f"[{index}]"
            body += f"    {loops}{self.show(place, field.type)}\n"
        return f"static void dump_{type[7:]}(const {type} *p)\n{{\n{body}}}\n"

    def show(self, place, type):
        if type in self.structs:
            return f"dump_{type[7:]}(&{place});"
        return f"emit({self.read(place, type)});"

    def read(self, place, type):
        return f"call({place}, 77)" if type == FUNCTION else f"(uint64_t){place}"

    def place(self, wanted):
        """A random object or part of one, and its type; None if the way down passed none wanted."""
        current, path = self.random.choice(self.objects), ""
        while True:
            path += current.name + "".join(self.index(length) for length in current.lengths)
            is_last = current.type in SCALARS
            if current.type in wanted and (is_last or self.random.random() < 0.6):
                return path, current.type
            if is_last:
                return None
            current, path = self.random.choice(self.structs[current.type]), path + "."

    def find(self, wanted):
        while not (found := self.place(wanted)):
            pass
        return found

    def index(self, length):
        return f"[{self.random.choice([self.random.randrange(length), f'n % {length}'])}]"

    def constant(self):
        return f"{self.random.getrandbits(self.random.choice([1, 7, 16, 32, 64]))}ULL"

    def expression(self, depth=2):
        if depth == 0 or self.random.random() < 0.3:
            return self.read(*self.find(SCALARS)) if self.random.random() < 0.8 else self.constant()
        left, right = self.expression(depth - 1), self.expression(depth - 1)
        return f"(uint64_t)({left} {self.random.choice([*'+-*^|<', '&&', '?:'])} {right})"

    def value(self, type, lengths, is_constant):
        """An initialiser, which leaves out some parts."""
        if lengths:
            parts = [(f"[{i}]", type, lengths[1:]) for i in range(lengths[0])]
        elif type in self.structs:
            if not is_constant and self.objects and self.random.random() < 0.2:
                return self.find([type])[0]
            parts = [(f".{field.name}", field.type, field.lengths) for field in self.structs[type]]
        elif type == FUNCTION:
            return self.random.choice(["square", "turn", "0"])
        else:
            return f"({type}){self.constant() if is_constant else self.expression(1)}"
        chosen = self.random.sample(parts, self.random.randint(1, len(parts)))
        return "{" + ", ".join(f"{at} = {self.value(*of, is_constant)}" for at, *of in chosen) + "}"

    def store(self):
        place, type = self.find(SCALARS)
        if type in ("pointer", FUNCTION):
            return f"{place} = {self.value(type, (), False)};"
        return f"{place} {self.random.choice(['', '', '+', '^', '*'])}= {self.expression()};"

    def copy(self):
        to, type = self.find(self.structs)
        other, third = self.find([type])[0], self.find([type])[0]
        literal = self.value(type, (), False)
        return self.random.choice(
            [
                f"{to} = {other};",
                f"{to} = n & 1 ? {other} : {third};",
                f"{to} = {f'({type})' * literal.startswith('{')}{literal};",
                f"{{ {type} t = {to}; {to} = {other}; {other} = t; }}",
                f"{{ {type} t; __builtin_memcpy(&t, &{other}, sizeof t); {to} = t; }}",
                f"__builtin_memmove(&{to}, &{other}, sizeof {to});",
                f"__builtin_memset(&{to}, 0, sizeof {to});",
            ]
        )

    def statement(self):
        simple = self.random.choice([self.store, self.store, self.copy])()
        return self.random.choice(
            [
                simple,
                f"{simple} n = {self.expression()}; emit(n);",
                f"if ({self.expression()} & 1) {{ {simple} }}",
                f"for (int i = 0; i < 3; i++, n++) {{ {simple} }}",
            ]
        )

    def define(self, name, type, is_static):
        made = self.new_object(name, type)
        is_zero = is_static and self.random.random() < 0.2
        value = "" if is_zero else f" = {self.value(type, made.lengths, is_static)}"
        self.objects.append(made)
        return f"{made.declaration()}{value};"

    def program(self):
        text = PRELUDE + "".join(self.struct(f"struct s{i}") for i in range(3))
        for i, type in enumerate(self.structs):
            text += self.define(f"global{i}", type, True) + "\n"
        body = [self.define(f"local{i}", type, False) for i, type in enumerate(self.structs)]
        body += [self.statement() for _ in range(20)]
        for each in self.objects:
            places = [f"[{i}]" for i in range(each.lengths[0])] if each.lengths else [""]
            body += [self.show(each.name + place, each.type) for place in places]
        return text + "void program(uint64_t n)\n{\n    " + "\n    ".join(body) + "\n}\n"


def write(seed: int) -> str:
    return Writer(seed).program()
