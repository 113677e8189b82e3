/* Carries out the new instructions and key writes, which this processor finds illegal. */
#include "board.h"
#include "firmware.h"
#include "trace.h"

#define OPCODE_SYSTEM       0x73
#define CSR_WRITE_REGISTER  1 /* csrrw */
#define CSR_WRITE_IMMEDIATE 5 /* csrrwi */

struct instruction {
    unsigned opcode, rd, funct3, rs1, rs2, funct7, csr;
};

enum outcome {
    DONE,
    ILLEGAL,
    FAILED_CHECK,
};

static struct instruction decode(uint32_t bits)
{
    return (struct instruction){
        .opcode = bits & 0x7f,
        .rd = bits >> 7 & 31,
        .funct3 = bits >> 12 & 7,
        .rs1 = bits >> 15 & 31,
        .rs2 = bits >> 20 & 31,
        .funct7 = bits >> 25,
        .csr = bits >> 20,
    };
}

static enum outcome run_cipher(struct instruction in, uint64_t *registers)
{
    struct operation op = {in.funct3, in.funct7 >> 1 & 7, in.funct7 >> 4, in.funct7 & 1};
    uint64_t source = registers[in.rs1], tweak = registers[in.rs2], result;

    if (!qarma_range_is_valid(op.start, op.end))
        return ILLEGAL;
    if (!op.decrypts)
        result = qarma_seal(&keys[op.key], source, tweak, op.start, op.end);
    else if (!qarma_unseal(&keys[op.key], source, tweak, op.start, op.end, &result))
        return FAILED_CHECK;
    trace_operation(op, tweak, op.decrypts ? result : source);
    registers[in.rd] = result; /* entry.S never loads x0 back */
    return DONE;
}

/* Every other form reads the register. Setting single bits would also give a key away. */
static bool only_writes(struct instruction in)
{
    return in.rd == 0 && (in.funct3 == CSR_WRITE_REGISTER || in.funct3 == CSR_WRITE_IMMEDIATE);
}

static enum outcome write_key(struct instruction in, const uint64_t *registers)
{
    unsigned key = (in.csr - CSR_KEYS) / 2;
    if (key >= KEY_COUNT || key == KEY_MASTER || !only_writes(in))
        return ILLEGAL;
    uint64_t *half = in.csr & 1 ? &keys[key].whitening : &keys[key].core;
    *half = in.funct3 == CSR_WRITE_IMMEDIATE ? in.rs1 : registers[in.rs1];
    trace_key_write(key);
    return DONE;
}

static enum outcome emulate(struct instruction in, uint64_t *registers)
{
    if (in.opcode == SEALED_OPCODE)
        return run_cipher(in, registers);
    return in.opcode == OPCODE_SYSTEM ? write_key(in, registers) : ILLEGAL;
}

/* Does what the processor does for an exception that is delegated. */
static void raise_in_supervisor(uint64_t cause, uint64_t detail)
{
    uint64_t old = CSR_READ(mstatus);
    uint64_t status = old & ~(uint64_t)(STATUS_MPP | STATUS_SPP | STATUS_SPIE | STATUS_SIE);
    if (old & STATUS_MPP)
        status |= STATUS_SPP;
    if (old & STATUS_SIE)
        status |= STATUS_SPIE;
    CSR_WRITE(mstatus, status | STATUS_MPP_SUPERVISOR);
    CSR_WRITE(scause, cause);
    CSR_WRITE(stval, detail);
    CSR_WRITE(sepc, CSR_READ(mepc));
    CSR_WRITE(mepc, CSR_READ(stvec) & ~3UL);
}

void handle_trap(uint64_t registers[32])
{
    uint64_t mode = CSR_READ(mstatus) & STATUS_MPP;
    uint64_t cause = CSR_READ(mcause), detail = CSR_READ(mtval);
    struct instruction in = decode(detail);
    enum outcome outcome = ILLEGAL;

    if (mode == STATUS_MPP)
        refuse(unmet_need);
    if (cause == CAUSE_ILLEGAL_INSTRUCTION && trace_emulate(detail, registers)) {
        outcome = DONE;
    } else if (mode == STATUS_MPP_SUPERVISOR && cause == CAUSE_ILLEGAL_INSTRUCTION) {
        outcome = emulate(in, registers);
    } else if (cause == CAUSE_SUPERVISOR_CALL) {
        registers[REGISTER_A0] = serve_call(registers[REGISTER_A7], registers[REGISTER_A0]);
        outcome = DONE;
    }

    if (outcome == DONE)
        CSR_WRITE(mepc, CSR_READ(mepc) + 4);
    else if (outcome == FAILED_CHECK)
        raise_in_supervisor(CAUSE_FAILED_CHECK, registers[in.rs2]);
    else
        raise_in_supervisor(cause, detail);
}
