// Follows plain values through a function's final code, and reports each that still reaches the
// stack. It has an analysis of its own, so that it also catches what the sealing of spills missed.
// It also clears the dead ones before a call or a return, since other functions save registers
// without asking what is in them.
#pragma once

#include "machine.h"

#include <llvm/ADT/SetOperations.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Intrinsics.h>

#include <map>
#include <set>

namespace sealed
{

class SpillCheck : Machine
{
  public:
    using Machine::Machine;

    void run()
    {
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

    // On x86-64 a sealed spill passes through a buffer in the frame, which is wiped at once. The
    // check follows it as if it were this register.
    static constexpr unsigned buffer = 0;

    static bool uses_buffer(const MachineInstr &instr)
    {
        return any_of(instr.memoperands(), [](const MachineMemOperand *memory) {
            return memory->getFlags() & buffer_flag;
        });
    }

    // On x86-64, a sealed return address has to be put back for the return.
    static bool restores_return_address(const MachineInstr &instr)
    {
        return any_of(instr.memoperands(), [](const MachineMemOperand *memory) {
            const Value *place = memory->getValue();
            const auto *call = place ? dyn_cast<CallInst>(getUnderlyingObject(place)) : nullptr;
            return call && call->getIntrinsicID() == Intrinsic::addressofreturnaddress;
        });
    }

    bool writes_stack(const MachineInstr &instr, const State &state) const
    {
        // A push reads the buffer, and writes an argument.
        bool fills_buffer =
            uses_buffer(instr) && !instr.modifiesRegister(stack_pointer, &registers);
        if (!instr.mayStore() || instr.isInlineAsm() || fills_buffer ||
            restores_return_address(instr))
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
        if (uses_buffer(instr) && instr.mayLoad())
            read.push_back(buffer);
        const MachineInstr *origin = nullptr;
        for (unsigned input : read)
            if (!origin && state.plain.count(input))
                origin = state.plain[input];

        if (seals)
            check_before_sealing(instr, state);
        if (origin && !instr.isCall() && writes_stack(instr, state))
            report_spill(*origin, "is written to the stack", &instr);
        if (!seals && !unseals && (instr.isCall() || instr.isReturn()))
            check_call_or_return(instr, state);

        bool is_spill_code = is_cipher_call(instr, spill_name);
        bool makes_new_value = seals || unseals || is_spill_code || instr.isCall();
        if (makes_new_value)
            origin = unseals ? &instr : nullptr;
        if (is_spill_code)
            state.plain.erase(buffer);
        else if (unseals && uses_buffer(instr))
            state.plain[buffer] = origin;
        bool has_one_input = std::set<unsigned>(read.begin(), read.end()).size() == 1;
        bool spilled = reloads(instr) ||
                       (!makes_new_value && has_one_input && state.spilled.count(read.front()));
        track_writes(instr, state, origin, spilled);
        follow_stack_addresses(instr, read, state);
    }

    // A constant is no secret, and a value that was unsealed has been reported already.
    void check_before_sealing(const MachineInstr &seal, const State &state)
    {
        unsigned input = sealed_register(seal);
        if (state.spilled.count(input) && !state.plain.count(input) && !seals_constant(seal))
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
        LiveRegUnits live = live_before(*exit.getParent(), exit);
        for (auto [reg, origin] : std::exchange(state.plain, {})) {
            if (live.available(reg)) {
                clear_dead(reg, exit);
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

    void clear_dead(unsigned reg, MachineInstr &exit) const
    {
        // After a conditional tail call, the other path may still need the register.
        bool goes_on = exit.isTerminator() && !exit.getParent()->succ_empty();
        if (is_last_pass && !goes_on && is_contained(scalars, reg))
            clear(reg, exit);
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

    DenseSet<const DILocation *> reported;
    // Whether the states are final, so that registers are cleared and spills reported.
    bool is_last_pass = false;
};

} // namespace sealed
