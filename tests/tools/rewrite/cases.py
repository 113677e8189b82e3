"""Assembly with planted sequences, as libraries of cases for rewrite-run-cases."""

import random

ARENA = 0x10EF0000
OPERAND = ARENA + 0x200
# As four bytes, these are 0F 01 EF 00 and 0F AE 28 00.
WRPKRU = 0xEF010F
XRSTOR = 0x28AE0F

NO_EXECUTABLE_STACK = '.section .note.GNU-stack, "", @progbits\n'
# Keeps the padding between functions out of a short jump's reach.
FAR_FROM_PADDING = ".rept 20; lea 0x100(%r14), %r14; .endr"
PUSHED = ".cfi_adjust_cfa_offset 8"
POPPED = ".cfi_adjust_cfa_offset -8"


def aim(register, displacement):
    """Sets a register so that `displacement(register)` is in the arena."""
    return f"movabs ${OPERAND - displacement}, %{register}"


def in_the_middle(body):
    return f"{FAR_FROM_PADDING}; {body}; {FAR_FROM_PADDING}"


def xrstor(operand, setup):
    """Saves the vectors, spoils two, and restores them. Only the mask's two low bits count."""
    return f"""
        movabs ${OPERAND}, %r13
        .irp at, 512, 520, 528, 536, 544, 552, 560, 568; movq $0, \\at(%r13); .endr
        mov $2, %eax; mov $0, %edx; xsave (%r13); pxor %xmm1, %xmm1; pxor %xmm9, %xmm9
        {setup}; xrstor {operand}
    """


# name: (the case that the report gives, the code)
PLANTED = {
    "xrstor": ("instruction", xrstor("(%rdi)", aim("rdi", 0))),
    "xrstor_from_the_stack": ("instruction", xrstor(f"{OPERAND - ARENA - 0x1EF8}(%rsp)", "")),
    "xrstor_through_rax": ("instruction", xrstor("8(%rcx,%rax,4)", aim("rcx", 16))),
    "xrstor_among_neighbours": ("instruction", in_the_middle(xrstor("(%rsi)", aim("rsi", 0)))),
    "other_direction": ("across", "rol $15, %ebx; add %ebp, %edi"),
    "other_direction_of_sub": ("across", "mov $0xae0f0000, %ebx; sub %ecx, %edx"),
    "long_first": ("across", "mov $0xae0f1234, %ebx; test $0x55, %al"),
    "long_second": ("across", f"mov $0xae0f, %bx; push $0x1234; {PUSHED}; pop %rcx; {POPPED}"),
    "both_short": ("across", "mov $0xae0f, %bx; test $0x55, %al"),
    "both_short_among_neighbours": ("across", in_the_middle("mov $0xae0f, %bx; test $0x55, %al")),
    "after_a_short_branch": (
        "across",
        in_the_middle("jo 1f; mov $0xae0f, %bx; 1: test $1, %al"),
    ),
    "palignr": ("opcode", f"{aim('rcx', 0)}; palignr $0xef, (%rcx), %xmm0"),
    "palignr_far": ("opcode", f"{aim('rsi', 0x1028)}; palignr $3, 0x1028(%rsi), %xmm5"),
    "modrm": ("modrm", f"{aim('rdi', 0)}; orl $0x1234ef01, (%rdi)"),
    "modrm_locked": ("modrm", f"{aim('r15', 0)}; lock orw $0x2bae, (%r15)"),
    "sib": ("sib", f"{aim('rdi', 0xEF09)}; mov $8, %ecx; adc 0xef01(%rdi,%rcx), %rbx"),
    "sib_and_byte": ("sib", f"{aim('rdi', 9)}; mov $8, %ecx; sbbb $0xef, 1(%rdi,%rcx)"),
    "load": ("displacement", f"{aim('rbx', WRPKRU)}; adc {WRPKRU}(%rbx), %rcx"),
    "high_byte": ("displacement", f"{aim('rbx', XRSTOR)}; xchg %ah, {XRSTOR}(%rbx)"),
    "implicit": ("displacement", f"{aim('rcx', WRPKRU)}; lock cmpxchg %rsi, {WRPKRU}(%rcx)"),
    "absolute": ("displacement", f"subl %ebx, {ARENA + 0x10F}"),
    "absolute_64": ("displacement", f"movabs {ARENA + 0x10F}, %eax"),
    "address_32": ("displacement", f"{aim('rbx', WRPKRU)}; add {WRPKRU}(%ebx), %ecx"),
    "segment": (
        "displacement",
        f"{aim('rbx', WRPKRU)}; sub %fs:0, %rbx; add %fs:{WRPKRU}(%rbx), %ecx; mov $0, %ebx",
    ),
    "red_zone": (
        "displacement",
        f"mov ${-WRPKRU - 16}, %rbx; add %rcx, {WRPKRU}(%rsp,%rbx); mov -16(%rsp), %rdx",
    ),
    "from_rip": (
        "displacement",
        f"mov %rbx, {WRPKRU}(%rip); 1: lea 1b(%rip), %rcx; add ${WRPKRU - 7}, %rcx;"
        "mov 7(%rcx), %rcx; cmp %rcx, %rbx",
    ),
    "call_from_rip": (
        "displacement",
        f"""lea 1f + {WRPKRU}(%rip), %rbx; lea return_address(%rip), %rcx; mov %rcx, (%rbx)
        call *{WRPKRU}(%rip); 1: lea 1b(%rip), %rbx; sub %rbx, %rcx; mov $0, %ebx
        movq $0, -8(%rsp)""",
    ),
    "both_fields": ("displacement", f"{aim('rbx', WRPKRU)}; sbbl ${XRSTOR}, {WRPKRU}(%rbx)"),
    "move": ("immediate", f"mov ${WRPKRU - (1 << 31)}, %r9d"),
    "move_signed": ("immediate", f"mov ${WRPKRU - (1 << 31)}, %rbx"),
    "move_64": ("immediate", "movabs $0x12ef010f34567890, %r12"),
    "move_and_its_inverse": ("immediate", "movabs $0x10fef000ef010f, %rbx"),
    "accumulator": ("immediate", f"adc ${WRPKRU}, %eax"),
    "compare": ("immediate", f"cmp ${XRSTOR << 8}, %rbp"),
    "store_in_the_red_zone": ("immediate", f"movq ${WRPKRU}, -128(%rsp)"),
    "multiply": ("immediate", f"imul ${WRPKRU}, %rbx, %rcx; seto %dl; cmp %eax, %ebx"),
    "push": ("immediate", f"push ${WRPKRU - (1 << 31)}; {PUSHED}; pop %rbx; {POPPED}"),
    "vpalignr": ("opcode", f"{aim('rcx', 0)}; vpalignr $0xef, (%rcx), %xmm3, %xmm0"),
    "gather": (
        "displacement",
        f"""{aim("rbx", WRPKRU)}; vpsrld $28, %xmm2, %xmm2
        vpgatherdd %xmm3, {WRPKRU}(%rbx,%xmm2,4), %xmm1""",
    ),
}

# name: (the branch, what runs where it lands, what follows the branch)
BRANCHES = {
    "call": ("call", "jmp return_address", "lea call_back(%rip), %rbx; sub %rbx, %rcx"),
    "jump": ("jmp", "not %rcx; jmp jump_back", ""),
    "jump_if_carry": ("jc", "not %rcx; jmp jump_if_carry_back", ""),
}


def function(name, body):
    return f"""
        .balign 64
    {name}: .cfi_startproc
        {body}
        ret
    {name}_end: .cfi_endproc
        .fill 8, 1, 0x90
    """


def library_source(bodies, after=""):
    """`return_address` gives its own in rcx. Operands from rip land in the large .bss."""
    functions = "".join(function(name, body) for name, body in bodies.items())
    rows = "".join(f".quad {name}_name, {name}, {name}_end\n" for name in bodies)
    names = "".join(f'{name}_name: .string "{name}"\n' for name in bodies)
    return f"""
        .text
        {functions}
        {function("return_address", "mov (%rsp), %rcx")}
        {after}
        .data
        .globl cases
    cases:
        {rows}
        .quad 0
        {names}
        .lcomm far_data, {WRPKRU}
        {NO_EXECUTABLE_STACK}
    """


def planted_source():
    bodies = {name: body for name, (_, body) in PLANTED.items()}
    landings = ""
    for name, (branch, landing, rest) in BRANCHES.items():
        bodies[name] = (
            f"{{disp32}} {branch} {name}_far; {name}_back: {rest}; mov $0, %ebx; movq $0, -8(%rsp)"
        )
        landings += f"""
            .org {name}_back + {XRSTOR}, 0xcc
        {name}_far: .cfi_startproc; {landing}; .cfi_endproc
        """
    return library_source(bodies, landings)


REGISTERS = [
    *((f"r{name}", f"e{name}") for name in ("ax", "bx", "cx", "dx", "si", "di", "bp")),
    *((f"r{number}", f"r{number}d") for number in range(8, 16)),
]
OPERATIONS = ["add", "or", "adc", "sbb", "and", "sub", "xor", "cmp", "test", "mov"]


def random_constant(chance, size):
    """A signed number of `size` bytes with a sequence somewhere in it."""
    modrm = chance.choice([0x28, 0x68, 0xA8]) + chance.randrange(8)
    number = bytearray(chance.randbytes(size))
    at = chance.randrange(size - 2)
    number[at : at + 3] = chance.choice([b"\x0f\x01\xef", bytes([0x0F, 0xAE, modrm])])
    return int.from_bytes(number, "little", signed=True)


def random_instruction(chance):
    """One instruction with a sequence or two, after those that make its address valid."""
    base, index, other = chance.sample(REGISTERS, 3)
    suffix, register = chance.choice([("q", f"%{other[0]}"), ("l", f"%{other[1]}")])
    operation = chance.choice(OPERATIONS) + suffix
    constant, displacement = random_constant(chance, 4), random_constant(chance, 4)
    harmless = chance.choice([0, 1, 0x7F, 0x1234])
    scale = chance.choice([1, 2, 4, 8])

    def with_memory(text, offset):
        if chance.randrange(2):
            return f"{aim(base[0], offset)}; " + text.format(f"{offset}(%{base[0]})")
        operand = f"{offset}(%{base[0]},%{index[0]},{scale})"
        return f"{aim(base[0], offset)}; mov $16, %{index[1]}; " + text.format(operand)

    return chance.choice(
        [
            f"{operation} ${constant}, {register}",
            f"movabs ${random_constant(chance, 8)}, %{other[0]}",
            f"imul ${constant}, %{base[0]}, %{other[0]}; seto %dl; cmp %eax, %ebx",
            f"lea {displacement}(%{base[0]},%{index[0]},{scale}), {register}",
            with_memory(f"{operation} ${constant}, {{}}", harmless),
            with_memory(f"{operation} ${constant}, {{}}", displacement),
            with_memory(f"{operation} {register}, {{}}", displacement),
            with_memory(f"{operation} {{}}, {register}", displacement),
            with_memory(f"cmovle {{}}, {register}", displacement),
            with_memory(f"xadd {register}, {{}}", displacement),
            with_memory("setc {}", displacement),
            with_memory(f"paddd {{}}, %xmm{chance.randrange(16)}", displacement),
        ]
    )


def random_source(seed, count):
    chance = random.Random(seed)
    return library_source(
        {
            f"random_{number}": "; ".join(random_instruction(chance) for _ in range(3))
            for number in range(count)
        }
    )
