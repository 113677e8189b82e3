// Follows plain values through a function's registers, once those are allocated, and reports each
// that reaches the stack. It also clears the dead ones before a call or a return, since other
// functions save registers without asking what is in them.
#pragma once

#include "machine.h"

#include <llvm/ADT/SetOperations.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/CodeGen/LivePhysRegs.h>
#include <llvm/IR/InstIterator.h>

#include <map>
#include <set>

namespace sealed
{

class SpillCheck
{
  public:
    explicit SpillCheck(MachineFunction &checked)
        : function(checked), registers(*checked.getSubtarget().getRegisterInfo()),
          riscv(is_riscv(*checked.getFunction().getParent())),
          stack_pointer(register_named(registers, riscv ? "X2" : "RSP"))
    {
        for (const Instruction &instr : instructions(function.getFunction())) {
            const auto *call = dyn_cast<CallInst>(&instr);
            if (!call || !call->hasFnAttr(field_attribute))
                continue;
            fields[call->getDebugLoc().get()] = call->getFnAttr(field_attribute).getValueAsString();
            if (!isa<Constant>(call->getArgOperand(0)))
                computed.insert(call->getDebugLoc().get());
        }
    }

    void run()
    {
        if (fields.empty())
            return;
        std::map<const MachineBasicBlock *, State> entries;
        for (bool changed = true; changed;) {
            changed = false;
            for (MachineBasicBlock &block : function) {
                State state = entries[&block];
                for (MachineInstr &instr : block)
                    step(instr, state);
                for (const MachineBasicBlock *next : block.successors())
                    changed |= entries[next].merge(state);
            }
        }
        is_last_pass = true;
        for (MachineBasicBlock &block : function)
            for (MachineInstr &instr : block)
                step(instr, entries[&block]);
    }

  private:
    struct State {
        // The registers with a value that comes from an unsealing, each with that instruction.
        std::map<unsigned, const MachineInstr *> plain;
        // Those whose value was spilled, or saved by a callee. That matters if it is sealed later.
        std::set<unsigned> spilled;
        // Those that may point into the stack.
        std::set<unsigned> stack;

        bool merge(const State &other)
        {
            bool changed = set_union(plain, other.plain);
            changed |= set_union(spilled, other.spilled);
            changed |= set_union(stack, other.stack);
            return changed;
        }
    };

    // Gives RAX for AL. On RISC-V, a super-register is a pair of registers, so it is not used.
    unsigned full_register(Register part) const
    {
        unsigned widest = part;
        for (MCPhysReg super : registers.superregs(part))
            if (!riscv && registers.isSuperRegister(widest, super))
                widest = super;
        return widest;
    }

    static bool is_cipher_call(const MachineInstr &instr, StringRef name)
    {
        if (instr.isInlineAsm())
            return ends_with(instr.getOperand(0).getSymbolName(), name);
        return instr.isCall() && instr.getOperand(0).isGlobal() &&
               instr.getOperand(0).getGlobal()->getName() == name;
    }

    enum class Role {
        Data,
        Address
    };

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

    bool writes_stack(const MachineInstr &instr, const State &state) const
    {
        if (!instr.mayStore() || instr.isInlineAsm())
            return false;
        if (instr.readsRegister(stack_pointer, &registers) ||
            instr.readsRegister(registers.getFrameRegister(function), &registers) ||
            any_of(inputs(instr, Role::Address),
                   [&](unsigned reg) { return state.stack.count(reg); }))
            return true;
        return any_of(instr.memoperands(), [](const MachineMemOperand *memory) {
            if (const PseudoSourceValue *place = memory->getPseudoValue())
                return place->isStack() || isa<FixedStackPseudoSourceValue>(place);
            SmallVector<const Value *> objects;
            if (memory->getValue())
                getUnderlyingObjects(memory->getValue(), objects);
            return any_of(objects, [](const Value *object) { return isa<AllocaInst>(object); });
        });
    }

    // Once loops are optimised, a store may no longer say which variable it writes.
    void follow_stack_addresses(const MachineInstr &instr, ArrayRef<unsigned> read,
                                State &state) const
    {
        bool derives = !instr.isCall() && !instr.isInlineAsm() && any_of(read, [&](unsigned reg) {
            return reg == stack_pointer ? !instr.mayLoadOrStore() : state.stack.count(reg) != 0;
        });
        for (const MachineOperand &operand : instr.operands()) {
            if (!operand.isReg() || !operand.getReg() || !operand.isDef())
                continue;
            // An implicit operand is the flags register, which holds no address.
            if (derives && !operand.isImplicit())
                state.stack.insert(full_register(operand.getReg()));
            else if (!derives)
                state.stack.erase(full_register(operand.getReg()));
        }
    }

    bool reloads(const MachineInstr &instr) const
    {
        return instr.mayLoad() && any_of(instr.memoperands(), [&](const MachineMemOperand *memory) {
                   const auto *slot =
                       dyn_cast_or_null<FixedStackPseudoSourceValue>(memory->getPseudoValue());
                   return slot &&
                          function.getFrameInfo().isSpillSlotObjectIndex(slot->getFrameIndex());
               });
    }

    void step(MachineInstr &instr, State &state)
    {
        if (instr.isDebugInstr())
            return;
        bool seals = is_cipher_call(instr, seal_name), unseals = is_cipher_call(instr, unseal_name);
        std::vector<unsigned> read = inputs(instr, Role::Data);
        const MachineInstr *origin = nullptr;
        for (unsigned input : read)
            if (!origin && state.plain.count(input))
                origin = state.plain[input];

        if (seals)
            check_before_sealing(instr, read, state);
        if (origin && !instr.isCall() && writes_stack(instr, state))
            report_spill(*origin, "is written to the stack", &instr);
        if (!seals && !unseals && (instr.isCall() || instr.isReturn()))
            check_call_or_return(instr, state);

        bool makes_new_value = seals || unseals || instr.isCall();
        if (makes_new_value)
            origin = unseals ? &instr : nullptr;
        bool has_one_input = std::set<unsigned>(read.begin(), read.end()).size() == 1;
        bool spilled = reloads(instr) ||
                       (!makes_new_value && has_one_input && state.spilled.count(read.front()));
        track_writes(instr, state, origin, spilled);
        follow_stack_addresses(instr, read, state);
    }

    // A constant is no secret, and a value that was unsealed has been reported already.
    void check_before_sealing(const MachineInstr &seal, ArrayRef<unsigned> read, const State &state)
    {
        unsigned input = riscv ? read.front() : unsigned(register_named(registers, "RDI"));
        if (state.spilled.count(input) && !state.plain.count(input) &&
            computed.count(seal.getDebugLoc().get()))
            report_spill(seal, "may be on the stack before it is sealed", nullptr);
    }

    void track_writes(const MachineInstr &instr, State &state, const MachineInstr *origin,
                      bool spilled)
    {
        for (const MachineOperand &operand : instr.operands()) {
            if (operand.isRegMask()) {
                for (unsigned reg = 1; reg < registers.getNumRegs(); reg++)
                    if (operand.clobbersPhysReg(reg)) {
                        state.plain.erase(reg);
                        state.spilled.erase(reg);
                    }
            }
        }
        for (const MachineOperand &operand : instr.operands()) {
            if (!operand.isReg() || !operand.getReg() || !operand.isDef() ||
                function.getRegInfo().isReserved(operand.getReg()))
                continue;
            unsigned written = full_register(operand.getReg());
            state.plain.erase(written);
            state.spilled.erase(written);
            if (origin)
                state.plain[written] = origin;
            if (spilled)
                state.spilled.insert(written);
        }
    }

    // Clears the dead plain values, and reports the live ones that a callee may save. Calls of the
    // x86-64 runtime are exempt, since it wipes the stack that it used.
    void check_call_or_return(MachineInstr &exit, State &state)
    {
        LivePhysRegs live(registers);
        live.addLiveOuts(*exit.getParent());
        for (const MachineInstr &later : reverse(*exit.getParent())) {
            if (!later.isDebugInstr())
                live.stepBackward(later);
            if (&later == &exit)
                break;
        }
        for (auto [reg, origin] : std::exchange(state.plain, {})) {
            if (live.available(function.getRegInfo(), reg)) {
                clear(reg, exit);
            } else if (!exit.isReturn() && !exit.modifiesRegister(reg, &registers)) {
                report_spill(*origin, "is in a register that the callee may save on the stack",
                             &exit);
                state.plain[reg] = origin;
            }
        }
        for (const MCPhysReg *saved = function.getRegInfo().getCalleeSavedRegs(); *saved; saved++)
            if (!function.getRegInfo().isReserved(*saved))
                state.spilled.insert(*saved);
    }

    void clear(unsigned reg, MachineInstr &exit) const
    {
        std::string name = StringRef(registers.getName(reg)).lower();
        if (!is_last_pass || name[0] != (riscv ? 'x' : 'r'))
            return;
        MachineBasicBlock &block = *exit.getParent();
        // After a conditional tail call, the other path may still need the register.
        if (exit.isTerminator() && !block.succ_empty())
            return;
        insert_assembly(block, exit, riscv ? "li " + name + ", 0" : "movq $$0, %" + name, reg);
    }

    void report_spill(const MachineInstr &cipher, const char *what, const MachineInstr *cause)
    {
        const DebugLoc &where = cipher.getDebugLoc();
        if (!is_last_pass || options.spills == Spills::Ignore ||
            !reported.insert(where.get()).second)
            return;
        StringRef field = where ? fields.lookup(where.get()) : "";
        std::string message = "a plain value of ";
        message += field.empty() ? "a sealed field " : "'" + field.str() + "' ";
        message += what;
        if (cause && cause->getDebugLoc() && cause->getDebugLoc().getLine())
            message += " at line " + std::to_string(cause->getDebugLoc().getLine());
        message += ", in '" + function.getName().str() + "'; ";
        message += function.getFunction().hasOptNone() ? "build with optimisation"
                                                       : "keep it for less time";
        const Function &source = function.getFunction();
        source.getContext().diagnose(DiagnosticInfoUnsupported(
            source, message, where, options.spills == Spills::Error ? DS_Error : DS_Warning));
    }

    MachineFunction &function;
    const TargetRegisterInfo &registers;
    bool riscv;
    MCRegister stack_pointer;
    DenseMap<const DILocation *, StringRef> fields;
    // The places in the source that seal something other than a constant.
    DenseSet<const DILocation *> computed;
    DenseSet<const DILocation *> reported;
    // Whether the states are final, so that registers are cleared and spills reported.
    bool is_last_pass = false;
};

} // namespace sealed
