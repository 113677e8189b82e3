"""Writes a C program, from a seed, that keeps more plain values than there are registers.

It gives `emit` the same numbers wherever it runs. Its floating-point values are whole numbers, so
none is ever rounded.
"""

import random

INTEGERS = ["uint64_t"] * 4 + ["uint32_t", "int32_t", "uint16_t", "int8_t"]
PRELUDE = """#include <privcall/sealed.h>
#include <stdint.h>
typedef uint64_t (*operation)(uint64_t);
typedef uint64_t vector __attribute__((vector_size(32)));
void emit(uint64_t);
static struct {
    uint64_t word[8] PRIVCALL_SEALED_UNCHECKED;
    operation call PRIVCALL_SEALED_UNCHECKED;
} s;
static volatile uint64_t plain[8];
static __attribute__((noinline)) uint64_t turn(uint64_t x) { plain[0]++; return x << 9 | x >> 55; }
static __attribute__((noinline)) uint64_t last(uint64_t x, ...)
{
    __builtin_va_list list;
    __builtin_va_start(list, x);
    for (int i = 0; i < 9; i++)
        x = x * 3 + __builtin_va_arg(list, uint64_t);
    __builtin_va_end(list);
    return x;
}
#ifdef __riscv
#define JUMP_IF_ODD "andi t0, %0, 1; beqz t0, 1f; j %l1; 1:"
#define SCRATCH "t0"
#else
#define JUMP_IF_ODD "testb $1, %b0; jnz %l1"
#define SCRATCH "cc"
#endif
"""
FRAMES = ["1", "1", "600", "n % 5 + 1"]


class Writer:
    def __init__(self, seed, others):
        self.random = random.Random(seed)
        count = self.random.choice([6, 20, 40])
        self.types = [self.random.choice(INTEGERS + others) for _ in range(count)]
        self.labels = 0

    def read(self, index=None):
        index = self.random.randrange(len(self.types)) if index is None else index
        if self.types[index] == "vector":
            return f"(v{index}[0] + v{index}[1] * 3 + v{index}[2] * 5 + v{index}[3] * 7)"
        return f"(uint64_t)v{index}"

    def converted(self, type, value):
        if type == "vector":
            return f"(vector){{1, 2, 3, 4}} * (uint64_t)({value})"
        return f"({type})({value})" if type in INTEGERS else f"({type})(uint16_t)({value})"

    def source(self):
        return f"{self.random.choice(['s.word'] * 3 + ['plain'])}[{self.random.randrange(8)}]"

    def value(self):
        a, b, c = self.read(), self.read(), self.read()
        return self.random.choice(
            [
                self.source(),
                f"{a} {self.random.choice('+-*^')} {b}",
                f"{a} + ({b} < {c})",
                f"{a} < {b} ? {c} : {self.source()}",
                f"(uint64_t)((((unsigned __int128){a} << 64 | {b}) * 5 + {c}) >> 64)",
                f"turn({a})",
                f"call({a})",
                f"last({a}, {b}, {c}{', plain[3]' * 7})",
            ]
        )

    def assignment(self):
        index = self.random.randrange(len(self.types))
        type = self.types[index]
        operator = self.random.choice(["", "^"]) if type in [*INTEGERS, "vector"] else ""
        return f"v{index} {operator}= {self.converted(type, self.value())};"

    def statement(self, depth):
        kind = self.random.randrange(10 if depth else 6)
        if kind < 5:
            return self.assignment()
        if kind == 5:
            return f"s.word[{self.random.randrange(8)}] = {self.value()};"
        body = self.block(3, depth - 1)
        if kind == 6:
            return f"for (uint64_t i = 0; i <= n % 3; i++) {{ {body} }}"
        if kind == 7:
            return f"if ({self.read()} & 4) {{ {body} }} else {{ {self.block(2, depth - 1)} }}"
        if kind == 8:
            return f"frame[0] += plain[2]; emit(frame[0]); {body}"
        self.labels += 1
        label = f"skip{self.labels}"
        jump = f'__asm__ goto(JUMP_IF_ODD :: "r"({self.read()}) : SCRATCH : {label});'
        return f"{jump} {body} {label}:;"

    def block(self, length, depth):
        return "\n    ".join(self.statement(depth) for _ in range(length))

    def function(self, name):
        text = f"static __attribute__((noinline)) uint64_t {name}(uint64_t n)\n{{\n"
        text += "    if (n == 0) return 0;\n    operation call = s.call;\n"
        text += f"    volatile uint64_t frame[{self.random.choice(FRAMES)}];\n    frame[0] = n;\n"
        for index, type in enumerate(self.types):
            text += f"    {type} v{index} = {self.converted(type, f'{self.source()} + {index}')};\n"
            text += "    plain[1] += turn(n);\n" * (index % 8 == 0)
        text += f"    {self.block(20, 2)}\n"
        text += "".join(f"    emit({self.read(index)});\n" for index in range(len(self.types)))
        return text + "    return call(n);\n}\n"


def write(seed: int, others: list[str]) -> str:
    """`others` are the types to use besides integers: "float", "double" or "vector"."""
    functions = [Writer(f"{seed} {i}", others).function(f"f{i}") for i in range(3)]
    return f"""{PRELUDE}{"".join(functions)}
void program(uint64_t n)
{{
    s.call = turn;
    for (int i = 0; i < 8; i++) {{
        s.word[i] = 0x9e3779b97f4a7c15 * (i + n);
        plain[i] = 0xd1b54a32d192ed03 * (i + n);
    }}
    emit(f0(n + 1) + f1(n) + f2(n + 3) + f0(n - 1));
}}
"""
