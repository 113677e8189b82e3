"""The instructions and their rules, as a supervisor (probe.c) and its user mode meet them."""

import random
import struct
from dataclasses import dataclass, field

import pytest

pytestmark = [pytest.mark.guest, pytest.mark.slow]

PROBE = "tests/folders/sealed/riscv/probe"
FIRMWARE, CODE, DATA = 0x8000_0000, 0x8020_0000, 0x8040_0000
SCRIPT, PAGE_TABLE = CODE + 0x1_0000, CODE + 0x1F_0000
FETCH_FAULT, ILLEGAL, BREAKPOINT, LOAD_FAULT, STORE_FAULT, FAILED_CHECK = 1, 2, 3, 5, 7, 24
USER, SUPERVISOR, INTERRUPTS = 0, 0x100, 0x20
CSRRW, CSRRS, CSRRC, CSRRWI, CSRRSI, CSRRCI = 1, 2, 3, 5, 6, 7
A0, A1, A2, A3 = range(10, 14)
EBREAK, MRET = 0x0010_0073, 0x3020_0073
LOAD = A1 << 15 | 3 << 12 | A0 << 7 | 0x03  # ld a0, (a1)
STORE = A0 << 20 | A1 << 15 | 3 << 12 | 0x23  # sd a0, (a1)
JUMP = A1 << 15 | 0x67  # jr a1
RANGES = [(start, end) for end in range(8) for start in range(end + 1)]
KEY = 0x84BE85CE9804E94B, 0xEC2802D4E0A488E9


def cre(key, rd=A0, value=A1, tweak=A2, start=0, end=7):
    return end << 29 | start << 26 | tweak << 20 | value << 15 | key << 12 | rd << 7 | 0x0B


def crd(*arguments, **named):
    return cre(*arguments, **named) | 1 << 25


def csr(form, number, rd=0, source=A1):
    return number << 20 | source << 15 | form << 12 | rd << 7 | 0x73


def key_register(key, half):
    return 0x5F0 + 2 * key + half


@dataclass
class Trial:
    """Up to seven instructions. Registers that are not given hold their own numbers."""

    code: list
    registers: dict = field(default_factory=dict)
    status: int = SUPERVISOR

    def pack(self):
        registers = [self.registers.get(i, i) for i in range(32)]
        return struct.pack("<33Q8I", self.status, *registers, *[*self.code, *[EBREAK] * 8][:8])


@dataclass
class Trap:
    cause: int
    offset: int
    stval: int
    status: int
    changed: dict

    @property
    def finished(self):
        return self.cause == BREAKPOINT


def set_key(number, key, status=SUPERVISOR):
    code = [csr(CSRRW, key_register(number, half), source=A1 + half) for half in (0, 1)]
    return Trial(code, {A1: key[1], A2: key[0]}, status)


def marks():
    """Each key's encryption of zero, which changes if the key does."""
    return [Trial([cre(key, value=0, tweak=0)]) for key in range(8)]


@pytest.fixture
def probe(boot, tmp_path):
    def probe(trials, *options):
        script = tmp_path / "script"
        script.write_bytes(struct.pack("<Q", len(trials)) + b"".join(t.pack() for t in trials))
        result = boot(PROBE, "-device", f"loader,file={script},addr={SCRIPT}", *options)
        assert result.returncode == 0, result
        rows = [[int(n, 16) for n in line.split()] for line in result.stdout.splitlines()[1:]]
        assert len(rows) == len(trials)
        return [Trap(*row[:4], dict(zip(row[4::2], row[5::2], strict=True))) for row in rows]

    return probe


def assert_refused(probe, trials):
    """Each is an illegal instruction, from its own mode, that changes no register and no key."""
    traps = probe(marks() + trials + marks())
    assert traps[8:-8] == [Trap(ILLEGAL, 0, t.code[0], t.status, {}) for t in trials]
    assert [t.changed[A0] for t in traps[:8]] == [t.changed[A0] for t in traps[-8:]]


def test_instructions_match_the_model_for_each_general_key_and_range(probe, model):
    rng = random.Random(1)
    trials, expected = [], []
    for number in range(1, 8):
        key = rng.getrandbits(64), rng.getrandbits(64)
        trials.append(set_key(number, key))
        expected.append((BREAKPOINT, {}))
        for start, end in RANGES:
            value, tweak = rng.getrandbits(64), rng.getrandbits(64)
            word = model.seal(key, value, tweak, start, end)
            trials.append(Trial([cre(number, start=start, end=end)], {A1: value, A2: tweak}))
            expected.append((BREAKPOINT, {A0: word}))
            for given in word, word ^ 1 << rng.randrange(64):
                plain = model.unseal(key, given, tweak, start, end)
                code = [crd(number, start=start, end=end)]
                trials.append(Trial(code, {A0: 2**64 - 1, A1: given, A2: tweak}))
                expected.append((FAILED_CHECK, {}) if plain is None else (BREAKPOINT, {A0: plain}))
    assert [(trap.cause, trap.changed) for trap in probe(trials)] == expected


def test_any_register_is_an_operand_and_only_the_destination_changes(probe, model):
    rng = random.Random(2)
    operands = [(i, i, i) for i in range(32)]
    operands += [(i, (i + 1) % 32, (i + 7) % 32) for i in range(32)]
    trials, expected = [], []
    for rd, value, tweak in operands:
        given = {0: 0} | {i: rng.getrandbits(64) for i in range(1, 32)}
        trials.append(Trial([cre(5, rd, value, tweak)], given))
        expected.append({rd: model.seal(KEY, given[value], given[tweak])} if rd else {})
    traps = probe([set_key(5, KEY), *trials])[1:]
    assert [trap.changed for trap in traps] == expected
    assert all(trap.finished for trap in traps)


def test_a_failed_check_is_an_exception_in_supervisor_mode(probe, model):
    word = model.seal(KEY, 1000, 0x1230, 0, 3)
    code = [crd(3, A0, A1, A2, 0, 3), crd(3, A1, A1, A3, 0, 3)]
    states = SUPERVISOR, SUPERVISOR | INTERRUPTS
    trials = [Trial(code, {A1: word, A2: 0x1230, A3: 0x1238}, status) for status in states]
    assert probe([set_key(3, KEY), *trials])[1:] == [
        Trap(FAILED_CHECK, 4, 0x1238, status, {A0: 1000}) for status in states
    ]


def test_a_key_takes_an_immediate_or_zero(probe, model):
    code = [csr(CSRRWI, key_register(7, 0), source=21), csr(CSRRW, key_register(7, 1), source=0)]
    (trap,) = probe([Trial([*code, cre(7)])])
    assert trap.changed == {A0: model.seal((0, 21), A1, A2)}


def test_supervisor_mode_can_use_the_master_key(probe):
    (trap,) = probe([Trial([cre(0, end=3), crd(0, A3, A0, end=3)], {A1: 1000})])
    assert trap.finished
    assert trap.changed[A3] == 1000 != trap.changed[A0]


def test_user_mode_has_neither_instructions_nor_keys(probe):
    code = [operation(key) for operation in (cre, crd) for key in range(8)]
    code += [csr(CSRRW, key_register(0, 0) + i) for i in range(16)]
    code += [csr(CSRRS, key_register(0, 0) + i, A0, 0) for i in range(16)]
    assert_refused(probe, [Trial([word], status=USER | INTERRUPTS) for word in code])


def test_supervisor_mode_reads_no_key(probe):
    forms = [(form, A0) for form in (CSRRW, CSRRWI)]
    forms += [(form, rd) for form in (CSRRS, CSRRC, CSRRSI, CSRRCI) for rd in (0, A0)]
    code = [
        csr(form, key_register(0, 0) + i, rd, source)
        for i in range(16)
        for form, rd in forms
        for source in (0, A1)
    ]
    assert_refused(probe, [Trial([word]) for word in code])


def test_supervisor_mode_cannot_write_the_master_key(probe):
    code = [csr(form, key_register(0, half)) for form in (CSRRW, CSRRWI) for half in (0, 1)]
    assert_refused(probe, [Trial([word]) for word in code])


def test_a_backward_range_and_other_illegal_instructions_go_to_the_supervisor(probe):
    code = [
        op(1, start=end, end=start) for op in (cre, crd) for start, end in RANGES if start < end
    ]
    code += [
        csr(CSRRW, key_register(0, 0) - 1),
        csr(CSRRW, key_register(8, 0)),
        cre(1) ^ 0x20,
        MRET,
    ]
    code += [csr(CSRRW, machine_only) for machine_only in (0x305, 0x340, 0x3A0, 0x3B0)]
    assert_refused(probe, [Trial([word]) for word in code])


def test_only_machine_mode_reaches_the_firmware_and_dma_devices(probe, build, run):
    symbols = run(["nm", build / "src/sealed/riscv/firmware.elf"]).stdout.splitlines()
    (keys,) = (int(line.split()[0], 16) for line in symbols if line.endswith(" keys"))
    virtio, fw_cfg, pci = 0x1000_1000, 0x1010_0010, 0x3000_0000
    addresses = [FIRMWARE, *range(keys, keys + 128, 8), CODE - 8, virtio, fw_cfg, pci]
    attempts = [
        (Trial([access], {A1: address}, mode), (fault, address, {}))
        for access, fault in ((LOAD, LOAD_FAULT), (STORE, STORE_FAULT), (JUMP, FETCH_FAULT))
        for address in addresses
        for mode in (USER, SUPERVISOR)
    ]
    control, *traps = probe([Trial([LOAD], {A1: SCRIPT}), *(trial for trial, _ in attempts)])
    assert control.changed == {A0: len(attempts) + 1}
    assert [(t.cause, t.stval, t.changed) for t in traps] == [fault for _, fault in attempts]


def test_a_page_table_does_not_reach_the_firmware(probe, tmp_path):
    table = tmp_path / "table"
    table.write_bytes(struct.pack("<3Q", FIRMWARE >> 2 | 0xCF, 0, FIRMWARE >> 2 | 0xCF))
    code = [csr(CSRRW, 0x180, source=A2), 0x1200_0073, LOAD]  # satp; sfence.vma
    satp = 8 << 60 | PAGE_TABLE >> 12
    trials = [Trial(code, {A1: address - FIRMWARE, A2: satp}) for address in (SCRIPT, FIRMWARE)]
    control, trap = probe(trials, "-device", f"loader,file={table},addr={PAGE_TABLE}")
    assert control.changed == {A0: len(trials)}
    assert (trap.cause, trap.offset, trap.changed) == (LOAD_FAULT, 8, {})


def test_supervisor_mode_cannot_change_its_code_or_run_its_data(probe):
    spare = DATA + 0x10_0000
    accesses = (STORE, spare), (STORE, CODE), (JUMP, spare)
    traps = probe([Trial([access], {A1: address}) for access, address in accesses])
    assert [trap.cause for trap in traps] == [BREAKPOINT, STORE_FAULT, FETCH_FAULT]


def test_the_supervisor_starts_with_clear_registers(boot):
    assert boot(PROBE).stdout.split() == ["0"]


def test_each_boot_draws_eight_new_keys_from_the_entropy_source(probe):
    def draw(*options):
        return [trap.changed[A0] for trap in probe(marks(), *options)]

    assert len({*draw(), *draw()}) == 16
    assert draw("-seed", "1") == draw("-seed", "1")


@pytest.mark.parametrize(
    ("cpu", "advice"),
    [
        ("h=false", "zkr=true"),
        ("h=false,zkr=true,pmp=false", "pmp=true"),
        ("h=false,zkr=true,sstc=false", "sstc=true"),
        ("h=true,zkr=true", "h=false"),
    ],
)
def test_the_firmware_refuses_an_unfit_processor(boot, cpu, advice):
    result = boot(PROBE, "-cpu", f"rv64,{cpu}")
    assert result.returncode == 2
    (line,) = result.stdout.splitlines()
    assert line.startswith("firmware: ")
    assert line.endswith(f"use -cpu rv64,{advice}")


def test_a_second_hart_stays_in_the_firmware(probe):
    assert all(trap.finished for trap in probe(marks(), "-smp", "2"))


def test_the_count_of_instructions_depends_on_no_key_or_value(probe):
    """Prints the counts, with `pytest -s`."""
    rng = random.Random(3)
    before, after = (csr(CSRRS, 0xC02, rd, 0) for rd in (5, 6))  # instret
    timed = {"nop": 0x13, "cre": cre(1), "crd": crd(1), "key write": set_key(1, KEY).code[0]}
    trials = []
    for word in [0, 2**64 - 1, *(rng.getrandbits(64) for _ in range(8))]:
        trials.append(set_key(1, (word, word)))
        trials += [Trial([before, code, after], {A1: word, A2: word}) for code in timed.values()]
    traps = probe(trials)
    for place, name in enumerate(timed, 1):
        counts = {t.changed[6] - t.changed[5] - 1 for t in traps[place :: len(timed) + 1]}
        print(name, *counts)
        assert len(counts) == 1
        assert (counts == {1}) == (name == "nop")
