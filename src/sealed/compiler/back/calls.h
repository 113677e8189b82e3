// Takes secrets out of the registers that a callee may save. Each goes to a new spill slot, which
// is then sealed like any other.
#pragma once

#include "secrets.h"

#include <set>

namespace sealed
{

class CallSpills : Secrets
{
  public:
    using Secrets::Secrets;

    void run()
    {
        find_secrets();
        for (MachineBasicBlock &block : function) {
            stored.clear();
            for (MachineInstr &instr : make_range(block.begin(), block.getFirstTerminator()))
                if (!instr.isDebugInstr())
                    step(instr);
            bring_back(block, block.getFirstTerminator(), [](unsigned) { return true; });
        }
    }

  private:
    // Within a block, a value comes back only for a use, and is stored again only if it changed.
    void step(MachineInstr &instr)
    {
        MachineBasicBlock &block = *instr.getParent();
        bool may_leave = any_of(block.successors(), [&](const MachineBasicBlock *next) {
            return jumps_early(instr, *next);
        });
        bring_back(block, instr, [&](unsigned reg) {
            return may_leave || instr.readsRegister(reg, &registers) ||
                   instr.modifiesRegister(reg, &registers);
        });
        if (calls_other_code(instr))
            for (unsigned reg : scalars)
                if (content(instr, reg).is_secret && !instr.modifiesRegister(reg, &registers) &&
                    !absent.count(reg))
                    take_out(reg, instr);
        for (unsigned reg : scalars)
            if (stored.count(reg) && instr.modifiesRegister(reg, &registers))
                stored.erase(reg);
    }

    void bring_back(MachineBasicBlock &block, MachineBasicBlock::iterator before,
                    function_ref<bool(unsigned)> is_needed)
    {
        for (unsigned reg : std::exchange(absent, {})) {
            if (!is_needed(reg))
                absent.insert(reg);
            else if (!live_before(block, before).available(reg))
                load(block, before, reg, slots[reg]);
        }
    }

    // What cannot be taken out is left for the check to report.
    void take_out(unsigned reg, MachineInstr &call)
    {
        MachineBasicBlock &block = *call.getParent();
        if (is_needed_after_exception(reg, block) || !move_target(reg, call))
            return;
        if (!live_before(block, std::next(call.getIterator())).available(reg)) {
            if (stored.insert(reg).second)
                store(block, call, reg, slot_for(reg));
            absent.insert(reg);
        }
        clear(reg, call);
    }

    // After setjmp, a slot may be read again at any time, so none is used for a second value.
    int slot_for(unsigned reg)
    {
        if (!slots.count(reg) || function.exposesReturnsTwice())
            slots[reg] = new_slot();
        return slots[reg];
    }

    bool is_needed_after_exception(unsigned reg, const MachineBasicBlock &block) const
    {
        LiveRegUnits live(registers);
        for (const MachineBasicBlock *next : block.successors())
            if (next->isEHPad())
                live.addLiveIns(*next);
        return !live.available(reg);
    }

    // An indirect call finds its target through a scratch register instead. Gives whether the call
    // then does without `reg`.
    bool move_target(unsigned reg, MachineInstr &call) const
    {
        MachineBasicBlock &block = *call.getParent();
        for (MachineOperand &operand : call.explicit_operands()) {
            if (!operand.isReg() || operand.getReg() != reg)
                continue;
            MCRegister scratch = scratch_at(call);
            if (!scratch)
                return false;
            insert(block, call, "COPY").addDef(scratch).addReg(reg);
            operand.setReg(scratch);
        }
        return !call.readsRegister(reg, &registers);
    }

    std::map<unsigned, int> slots;
    // The registers whose value is in their slot, and those of them that were cleared.
    std::set<unsigned> stored, absent;
};

} // namespace sealed
