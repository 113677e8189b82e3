"""The instructions and their rules, as a supervisor (probe.c) and its user mode meet them."""

import random
import struct
from dataclasses import dataclass, field

import pytest

pytestmark = [pytest.mark.guest, pytest.mark.slow]

PROBE = "tests/folders/sealed/riscv/probe"
FIRMWARE, CODE, DATA, HIGH_PCI = 0x8000_0000, 0x8020_0000, 0x8040_0000, 0x4_0000_0000
SCRIPT, PAGE_TABLE = CODE + 0x1_0000, CODE + 0x1F_0000
FETCH_FAULT, ILLEGAL, BREAKPOINT, LOAD_FAULT, STORE_FAULT, FAILED_CHECK = 1, 2, 3, 5, 7, 24
USER_CALL, SUPERVISOR_CALL = 8, 9
USER, SUPERVISOR, INTERRUPTS = 0, 0x100, 0x20
CSRRW, CSRRS, CSRRC, CSRRWI, CSRRSI, CSRRCI = 1, 2, 3, 5, 6, 7
A0, A1, A2, A3, A4, A5, A6, A7 = range(10, 18)
ECALL, EBREAK, MRET, FENCE_I = 0x73, 0x0010_0073, 0x3020_0073, 0x100F
PUT_CHARACTER, GET_CHARACTER, SHUT_DOWN, LOCK_CODE = 1, 2, 8, 0x0900_0000
NO_INPUT, NOT_SUPPORTED, BAD_ARGUMENT, DENIED = (2**64 - n for n in range(1, 5))
LOAD = A1 << 15 | 3 << 12 | A0 << 7 | 0x03  # ld a0, (a1)
STORE = A0 << 20 | A1 << 15 | 3 << 12 | 0x23  # sd a0, (a1)
JUMP = A1 << 15 | 0x67  # jr a1
NOP, START, STOP = 0x13, 0x102B, 0x202B
TIME, STIMECMP, SIE = 0xC01, 0x14D, 0x104
TIMER_INTERRUPT = 1 << 63 | 5
COUNT_DOWN = [0xFFF6_8693, 0xFE06_9EE3]  # 1: addi a3, a3, -1; bnez a3, 1b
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


def call(number, argument=0, status=SUPERVISOR):
    return Trial([ECALL], {A7: number, A0: argument}, status)


def traps_in(lines):
    rows = [[int(n, 16) for n in line.split()] for line in lines]
    return [Trap(*row[:4], dict(zip(row[4::2], row[5::2], strict=True))) for row in rows]


@pytest.fixture
def console(boot, build, tmp_path):
    """The lines that the probe prints. With `linux`, it has the magic number of Linux's Image."""
    image = bytearray((build / f"{PROBE}.elf").read_bytes())
    (segments,) = struct.unpack_from("<Q", image, 32)
    start, address = struct.unpack_from("<2Q", image, segments + 8)
    assert address == CODE
    image[start + 56 : start + 60] = b"RSC\x05"
    (tmp_path / "linux.elf").write_bytes(image)

    def console(trials, *options, linux=False, **named):
        script = tmp_path / "script"
        script.write_bytes(struct.pack("<Q", len(trials)) + b"".join(t.pack() for t in trials))
        kernel = tmp_path / "linux" if linux else PROBE
        result = boot(kernel, "-device", f"loader,file={script},addr={SCRIPT}", *options, **named)
        assert result.returncode == 0, result
        return result.stdout.splitlines()

    return console


@pytest.fixture
def probe(console):
    def probe(trials, *options, **named):
        traps = traps_in(console(trials, *options, **named)[1:])
        assert len(traps) == len(trials)
        return traps

    return probe


@pytest.fixture
def traced(console):
    """The events and the traps of a probe that starts as Linux does, on firmware-trace.elf."""

    def traced(trials):
        lines = console(trials, linux=True, firmware="firmware-trace")[2:]
        events = [line.split()[1:] for line in lines if line.startswith("clb ")]
        return events, traps_in(line for line in lines if line.startswith(" "))

    return traced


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


@pytest.mark.parametrize("kernel", ["small", "linux", "locked linux"])
def test_only_machine_mode_reaches_the_firmware_and_dma_devices(probe, build, run, kernel):
    symbols = run(["nm", build / "src/sealed/riscv/firmware.elf"]).stdout.splitlines()
    (keys,) = (int(line.split()[0], 16) for line in symbols if line.endswith(" keys"))
    virtio, fw_cfg, pci = 0x1000_1000, 0x1010_0010, 0x3000_0000
    addresses = [FIRMWARE, *range(keys, keys + 128, 8), CODE - 8, virtio, fw_cfg, pci, HIGH_PCI]
    attempts = [
        (Trial([access], {A1: address}, mode), (fault, address, {}))
        for access, fault in ((LOAD, LOAD_FAULT), (STORE, STORE_FAULT), (JUMP, FETCH_FAULT))
        for address in addresses
        for mode in (USER, SUPERVISOR)
    ]
    trials = [call(LOCK_CODE, DATA if kernel == "locked linux" else 0), Trial([LOAD], {A1: SCRIPT})]
    trials += [trial for trial, _ in attempts]
    _, control, *traps = probe(trials, linux=kernel != "small")
    assert control.changed == {A0: len(trials)}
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
    assert boot(PROBE).stdout.split() == ["0", "0"]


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


def test_linux_starts_with_the_device_tree_and_otherwise_clear_registers(console):
    assert console([], linux=True) == [" 0 d00dfeed"]


def test_linux_can_write_and_run_all_its_memory(probe):
    places = CODE + 8, DATA + 0x10_0000, FIRMWARE + (64 << 20) - 8
    trials = [Trial([STORE, FENCE_I, JUMP], {A0: EBREAK, A1: place}) for place in places]
    traps = probe(trials, "-m", "64M", linux=True)
    assert [trap.cause for trap in traps] == [BREAKPOINT] * len(places)


def test_linux_locks_its_code_once(probe):
    end = CODE + 0x2_0000
    stores = [Trial([STORE], {A1: address}) for address in (CODE, end - 8, end)]
    trials = [call(LOCK_CODE, end), *stores]
    trials += [call(LOCK_CODE, CODE + 4), call(LOCK_CODE, end + 0x1000), *stores]
    traps = probe([stores[1], *trials], linux=True)
    assert traps[0].finished
    assert [traps[i].changed for i in (1, 5, 6)] == [{A0: 0}, {A0: DENIED}, {A0: DENIED}]
    for after in traps[2:5], traps[7:]:
        assert [trap.cause for trap in after] == [STORE_FAULT, STORE_FAULT, BREAKPOINT]


def test_a_lock_with_a_bad_end_is_refused_and_does_not_count(probe):
    ends = 0, FIRMWARE + 0x1000, CODE, CODE + 0x1001, HIGH_PCI + 4, 2**64 - 4
    traps = probe([call(LOCK_CODE, end) for end in (*ends, DATA)], linux=True)
    assert [trap.changed for trap in traps] == [{A0: BAD_ARGUMENT}] * len(ends) + [{A0: 0}]


def test_linux_writes_to_the_console_and_shuts_down(console):
    trials = [call(PUT_CHARACTER, ord("!")), call(SHUT_DOWN), call(PUT_CHARACTER, ord("?"))]
    _, line = console(trials, linux=True)
    assert line[0] == "!"
    assert traps_in([line[1:]])[0].changed == {A0: 0}


def test_linux_reads_the_console_without_waiting(probe):
    again_if_negative = 0xFE05_4EE3  # bltz a0, . - 4
    wait = Trial([ECALL, again_if_negative], {A7: GET_CHARACTER, A0: 0})
    traps = probe([wait, wait, call(GET_CHARACTER)], linux=True, line="x")
    assert [trap.changed for trap in traps] == [{A0: ord("x")}, {A0: ord("\n")}, {A0: NO_INPUT}]


def test_other_calls_are_not_supported(probe):
    numbers = 0, 3, 7, 0x10, 0x5352_5354, LOCK_CODE + 1, LOCK_CODE + 2**32
    traps = probe([call(number, FIRMWARE) for number in numbers], linux=True)
    assert [(t.cause, t.changed) for t in traps] == [(BREAKPOINT, {A0: NOT_SUPPORTED})] * 7


def test_only_linux_itself_can_call_the_firmware(probe):
    (from_user,) = probe([call(SHUT_DOWN, status=USER)], linux=True)
    (from_small_kernel,) = probe([call(SHUT_DOWN)])
    assert (from_user.cause, from_small_kernel.cause) == (USER_CALL, SUPERVISOR_CALL)


def test_the_usual_firmware_has_no_markers(probe):
    modes = USER, SUPERVISOR
    assert_refused(probe, [Trial([word], status=mode) for word in (START, STOP) for mode in modes])


def test_linux_is_traced_only_between_the_markers(traced):
    events, _ = traced([Trial([cre(1), START, cre(2), STOP, cre(3), STOP])])
    assert events == [["e", "2", "0", "7", f"{A2:x}", f"{A1:x}"], ["c", "1"]]


def test_the_count_between_the_markers_is_exact(traced):
    key_write, read_time = set_key(1, KEY).code[0], csr(CSRRS, TIME, A4, 0)
    sealing_loop = [cre(1), crd(1, value=A0), COUNT_DOWN[0], 0xFE06_9AE3]  # bnez a3, . - 12
    cases = [
        ([], USER, 0),
        ([NOP] * 5, USER, 5),
        (COUNT_DOWN, USER, 2 * 100),
        ([cre(1)], SUPERVISOR, 1),
        ([key_write] * 3, SUPERVISOR, 3),
        ([read_time, NOP, csr(CSRRW, STIMECMP)], SUPERVISOR, 3),
        ([ECALL], SUPERVISOR, 1),
        ([key_write, *sealing_loop], SUPERVISOR, 1 + 4 * 100),
    ]
    events, traps = traced([Trial([START, *code, STOP], {A3: 100}, s) for code, s, _ in cases])
    assert all(trap.finished for trap in traps)
    assert [int(e[1], 16) for e in events if e[0] == "c"] == [count for _, _, count in cases]


def test_the_first_marker_holds_the_timer(traced):
    due_now = [csr(CSRRW, STIMECMP, source=0), csr(CSRRW, SIE)]
    waits = Trial([*due_now, *COUNT_DOWN], {A1: 1 << 5, A3: 1000}, SUPERVISOR | INTERRUPTS)
    _, (before, _, after) = traced([waits, Trial([START, STOP]), waits])
    assert (before.cause, after.cause) == (TIMER_INTERRUPT, BREAKPOINT)


def test_the_held_clock_leaves_out_the_firmwares_time(traced):
    before, after = (csr(CSRRS, TIME, rd, 0) for rd in (A4, A5))
    loop = [cre(1), COUNT_DOWN[0], 0xFE06_9CE3]  # bnez a3, . - 8
    _, (trap,) = traced([Trial([START, before, *loop, after], {A3: 333})])
    assert trap.changed[A5] - trap.changed[A4] == (1 + 3 * 333) // 100
