// What the passes over machine code need of a target, whose own headers are not installed.
#pragma once

#include "cipher.h"

#include <llvm/CodeGen/LiveRegUnits.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/IR/InstIterator.h>

namespace sealed
{

inline MCRegister register_named(const TargetRegisterInfo &registers, StringRef name)
{
    for (unsigned each = 1; each < registers.getNumRegs(); each++)
        if (name == registers.getName(each))
            return each;
    return MCRegister::NoRegister;
}

inline MachineInstrBuilder insert_assembly(MachineBasicBlock &block,
                                           MachineBasicBlock::iterator before,
                                           const std::string &text, ArrayRef<MCRegister> written,
                                           ArrayRef<MCRegister> read = {})
{
    MachineFunction &function = *block.getParent();
    MachineInstrBuilder made =
        BuildMI(block, before, DebugLoc(),
                function.getSubtarget().getInstrInfo()->get(TargetOpcode::INLINEASM))
            .addExternalSymbol(function.createExternalSymbolName(text))
            .addImm(InlineAsm::Extra_HasSideEffects);
    for (MCRegister reg : written)
        made.addImm(register_output_flag()).addReg(reg, RegState::Define);
    for (MCRegister reg : read)
        made.addImm(register_input_flag()).addReg(reg);
    return made;
}

inline bool uses_cipher(const Function &function)
{
    return any_of(instructions(function), [](const Instruction &instr) {
        return isa<CallInst>(instr) && cast<CallInst>(instr).hasFnAttr(field_attribute);
    });
}

// Ends the assembly for a sealed spill as a comment. It tells the check that no result is plain.
constexpr char spill_name[] = "privcall_spill";
// Marks an access to the buffer that a spill passes through on x86-64, which has no such flags.
constexpr MachineMemOperand::Flags buffer_flag = MachineMemOperand::MOTargetFlag3;

// A function whose registers are allocated, and the ways to read and add to its code.
class Machine
{
  public:
    explicit Machine(MachineFunction &whole)
        : function(whole), frame(whole.getFrameInfo()),
          registers(*whole.getSubtarget().getRegisterInfo()),
          opcodes(*whole.getSubtarget().getInstrInfo()),
          riscv(is_riscv(*whole.getFunction().getParent())),
          has_doubles(riscv && whole.getSubtarget().checkFeatures("+d")),
          stack_pointer(register_named(registers, riscv ? "X2" : "RSP"))
    {
        for (const TargetRegisterClass *kind : registers.regclasses())
            if (is_scalar_class(registers.getRegClassName(kind)))
                copy_if(*kind, std::back_inserter(scalars),
                        [&](MCPhysReg reg) { return !function.getRegInfo().isReserved(reg); });
        for (const Instruction &instr : instructions(function.getFunction())) {
            const auto *call = dyn_cast<CallInst>(&instr);
            if (!call || !call->hasFnAttr(field_attribute))
                continue;
            fields[call->getDebugLoc().get()] = call->getFnAttr(field_attribute).getValueAsString();
            if (!isa<Constant>(call->getArgOperand(0)))
                computed.insert(call->getDebugLoc().get());
        }
    }

  protected:
    enum class Role {
        Data,
        Address
    };

    // Gives RAX for AL, and F0_D for F0_F. RISC-V's other super-registers are groups.
    unsigned full_register(Register part) const
    {
        unsigned widest = part;
        for (MCPhysReg super : registers.superregs(part))
            if (riscv ? is_contained(scalars, super) : registers.isSuperRegister(widest, super))
                widest = super;
        return widest;
    }

    bool is_floating(MCRegister reg) const
    {
        return registers.getName(reg)[0] == 'F';
    }

    // The register's name in assembly.
    std::string name_of(MCRegister reg) const
    {
        return (riscv ? "" : "%") + StringRef(registers.getName(reg)).split('_').first.lower();
    }

    static bool is_cipher_call(const MachineInstr &instr, StringRef name)
    {
        if (instr.isInlineAsm())
            return ends_with(instr.getOperand(0).getSymbolName(), name);
        return instr.isCall() && instr.getOperand(0).isGlobal() &&
               instr.getOperand(0).getGlobal()->getName() == name;
    }

    unsigned sealed_register(const MachineInstr &seal) const
    {
        return riscv ? inputs(seal, Role::Data).front() : register_named(registers, "RDI").id();
    }

    bool seals_constant(const MachineInstr &seal) const
    {
        return !computed.count(seal.getDebugLoc().get());
    }

    // The registers that an instruction reads in that role.
    std::vector<unsigned> inputs(const MachineInstr &instr, Role role) const
    {
        std::vector<unsigned> found;
        const MCInstrDesc &description = instr.getDesc();
        for (unsigned i = 0; i < instr.getNumOperands(); i++) {
            const MachineOperand &operand = instr.getOperand(i);
            if (!operand.isReg() || !operand.getReg() || !operand.isUse() ||
                (operand.isUndef() && !instr.isInlineAsm()))
                continue;
            bool is_address =
                riscv ? i == 1
                      : i < description.getNumOperands() &&
                            description.operands().begin()[i].OperandType == MCOI::OPERAND_MEMORY;
            is_address &= instr.mayLoadOrStore() && !instr.isInlineAsm();
            if (is_address == (role == Role::Address))
                found.push_back(full_register(operand.getReg()));
        }
        return found;
    }

    // The operand that names a spill slot, if there is one.
    MachineOperand *slot_operand(MachineInstr &instr) const
    {
        for (MachineOperand &operand : instr.operands())
            if (operand.isFI() && frame.isSpillSlotObjectIndex(operand.getIndex()))
                return &operand;
        return nullptr;
    }

    // Whether it may jump to `next` from the middle of its block, as asm goto and exceptions do.
    static bool jumps_early(const MachineInstr &instr, const MachineBasicBlock &next)
    {
        if (instr.getOpcode() == TargetOpcode::INLINEASM_BR)
            return next.isInlineAsmBrIndirectTarget();
        return instr.isCall() && next.isEHPad();
    }

    LiveRegUnits live_before(MachineBasicBlock &block, MachineBasicBlock::iterator place) const
    {
        LiveRegUnits live(registers);
        live.addLiveOuts(block);
        for (const MachineInstr &later : reverse(make_range(place, block.end()))) {
            for (const MachineBasicBlock *next : block.successors())
                if (jumps_early(later, *next))
                    live.addLiveIns(*next);
            if (!later.isDebugInstr())
                live.stepBackward(later);
        }
        return live;
    }

    // A free register that may hold the target of this call, if there is one.
    MCRegister scratch_at(MachineInstr &call) const
    {
        LiveRegUnits live = live_before(*call.getParent(), call);
        for (const char *name : {riscv ? "X28" : "R11", riscv ? "X29" : "R10"}) {
            MCRegister reg = register_named(registers, name);
            if (is_contained(scalars, reg) && live.available(reg))
                return reg;
        }
        return MCRegister::NoRegister;
    }

    MachineInstrBuilder insert(MachineBasicBlock &block, MachineBasicBlock::iterator before,
                               StringRef name) const
    {
        unsigned opcode = 0;
        while (opcodes.getName(opcode) != name)
            opcode++;
        return BuildMI(block, before, DebugLoc(), opcodes.get(opcode));
    }

    void add_address(const MachineInstrBuilder &instr, int slot, int offset = 0) const
    {
        if (riscv)
            instr.addFrameIndex(slot).addImm(offset);
        else
            instr.addFrameIndex(slot).addImm(1).addReg(0).addImm(offset).addReg(0);
    }

    MachineMemOperand *access_to(int slot, MachineMemOperand::Flags flags) const
    {
        return function.getMachineMemOperand(MachinePointerInfo::getFixedStack(function, slot),
                                             flags, frame.getObjectSize(slot),
                                             frame.getObjectAlign(slot));
    }

    int new_slot() const
    {
        return frame.CreateSpillStackObject(word_size, Align(word_size));
    }

    void store(MachineBasicBlock &block, MachineBasicBlock::iterator before, MCRegister reg,
               int slot) const
    {
        const char *name = !is_floating(reg) ? "SD" : has_doubles ? "FSD" : "FSW";
        MachineInstrBuilder made = insert(block, before, riscv ? name : "MOV64mr");
        add_address(riscv ? made.addReg(reg) : made, slot);
        if (!riscv)
            made.addReg(reg);
        made.addMemOperand(access_to(slot, MachineMemOperand::MOStore));
    }

    void load(MachineBasicBlock &block, MachineBasicBlock::iterator before, MCRegister reg,
              int slot) const
    {
        const char *name = !is_floating(reg) ? "LD" : has_doubles ? "FLD" : "FLW";
        MachineInstrBuilder made = insert(block, before, riscv ? name : "MOV64rm");
        add_address(made.addDef(reg), slot);
        made.addMemOperand(access_to(slot, MachineMemOperand::MOLoad));
    }

    // It keeps the flags.
    void clear(MCRegister reg, MachineInstr &before) const
    {
        std::string text = !riscv             ? "movq $$0, " + name_of(reg)
                           : is_floating(reg) ? "fmv.w.x " + name_of(reg) + ", x0"
                                              : "li " + name_of(reg) + ", 0";
        insert_assembly(*before.getParent(), before, text, reg);
    }

    MachineFunction &function;
    MachineFrameInfo &frame;
    const TargetRegisterInfo &registers;
    const TargetInstrInfo &opcodes;
    bool riscv;
    bool has_doubles;
    MCRegister stack_pointer;
    // The registers of one word that the function may use.
    std::vector<unsigned> scalars;
    // The field that each place in the source seals or unseals.
    DenseMap<const DILocation *, StringRef> fields;

  private:
    bool is_scalar_class(StringRef name) const
    {
        if (name == "FPR32")
            return !has_doubles && function.getSubtarget().checkFeatures("+f");
        return name == "GR64" || name == "GPR" || (name == "FPR64" && has_doubles);
    }

    // The places that seal something other than a constant.
    DenseSet<const DILocation *> computed;
};

} // namespace sealed
