// Seals spills on RISC-V, in registers:
//
//     addi t, SLOT + 1            addi t, SLOT + 1
//     cre  t, value, t            ld   value, SLOT
//     sd   t, SLOT                crd  value, value, t
#pragma once

#include "slots.h"

#include <cstdio>
#include <llvm/ADT/StringSwitch.h>

namespace sealed
{

class RiscvSlots : public Slots
{
  public:
    using Slots::Slots;

  private:
    // The assembly that does to a whole word what this access does besides, from %2$s to %1$s.
    const char *conversion(const MachineInstr &access) const
    {
        return StringSwitch<const char *>(opcodes.getName(access.getOpcode()))
            .Cases("SD", "LD", "")
            .Case("FSD", "fmv.x.d %1$s, %2$s")
            .Case("FSW", "fmv.x.w %1$s, %2$s")
            .Case("FLD", "fmv.d.x %1$s, %2$s")
            .Case("FLW", "fmv.w.x %1$s, %2$s")
            .Case("LW", "sext.w %1$s, %2$s")
            .Case("LWU", "slli %1$s, %2$s, 32; srli %1$s, %1$s, 32")
            .Case("LH", "slli %1$s, %2$s, 48; srai %1$s, %1$s, 48")
            .Case("LHU", "slli %1$s, %2$s, 48; srli %1$s, %1$s, 48")
            .Case("LB", "slli %1$s, %2$s, 56; srai %1$s, %1$s, 56")
            .Case("LBU", "andi %1$s, %2$s, 255")
            .Default(nullptr);
    }

    bool can_seal(const MachineInstr &access) const override
    {
        return conversion(access) && access.getOperand(2).getImm() == 0;
    }

    void seal(MachineInstr &access, int slot) override
    {
        MachineBasicBlock &block = *access.getParent();
        MCRegister value = access.getOperand(0).getReg();
        LiveRegUnits busy = live_before(block, access);
        std::vector<MCRegister> taken = {value};
        MCRegister tweak = take_register(access, busy, taken);
        MCRegister word = is_floating(value) ? take_register(access, busy, taken) : value;

        // The 1 keeps it apart from the stack pointer, which is the tweak of a borrowed register.
        add_address(insert(block, access, "ADDI").addDef(tweak), slot, 1);
        if (access.mayStore()) {
            convert(access, word, value);
            MCRegister result = is_floating(value) ? word : tweak;
            apply(Direction::Seal, block, access, {result, word, tweak}, nullptr);
            store(block, access, result, slot);
        } else {
            load(block, access, word, slot);
            apply(Direction::Unseal, block, access, {word, word, tweak},
                  slot_content(access).origin);
            convert(access, value, word);
        }
        access.eraseFromParent();
    }

    void convert(MachineInstr &access, MCRegister to, MCRegister from) const
    {
        // With formatv(), another version of clang could not load the plug-in to be refused.
        char text[64];
        if (snprintf(text, sizeof text, conversion(access), name_of(to).c_str(),
                     name_of(from).c_str()) > 0)
            insert_assembly(*access.getParent(), access, text, to, from);
    }

    // `operands` are the result, the value and the tweak.
    void apply(Direction direction, MachineBasicBlock &block, MachineBasicBlock::iterator before,
               ArrayRef<MCRegister> operands, const MachineInstr *origin) const
    {
        std::string names =
            name_of(operands[0]) + ", " + name_of(operands[1]) + ", " + name_of(operands[2]);
        insert_cipher(block, before, riscv_instruction(direction, {spill_key}, names.c_str()),
                      origin, operands.front(), operands.drop_front());
    }

    // Gives the cheapest general register to use around `access`.
    MCRegister take_register(MachineInstr &access, const LiveRegUnits &busy,
                             std::vector<MCRegister> &taken)
    {
        MCRegister return_address = registers.getRARegister();
        auto cost = [&](unsigned reg) {
            return std::tuple(is_floating(reg) || reg == return_address || is_contained(taken, reg),
                              !busy.available(reg),
                              !busy.available(reg) && content(access, reg).is_secret,
                              registers.isCalleeSavedPhysReg(reg, function));
        };
        MCRegister best =
            *std::min_element(scalars.begin(), scalars.end(),
                              [&](unsigned a, unsigned b) { return cost(a) < cost(b); });
        if (!busy.available(best))
            borrow(best, access, taken.size());
        taken.push_back(best);
        return best;
    }

    // Keeps a live register in a slot of its own until after `access`.
    void borrow(MCRegister reg, MachineInstr &access, size_t number)
    {
        MachineBasicBlock &block = *access.getParent();
        MachineBasicBlock::iterator after = std::next(access.getIterator());
        const Content &kept = content(access, reg);
        if (!spare_slots.count(number))
            spare_slots[number] = new_slot();
        if (kept.is_secret)
            apply(Direction::Seal, block, access, {reg, reg, stack_pointer}, nullptr);
        store(block, access, reg, spare_slots[number]);
        load(block, after, reg, spare_slots[number]);
        if (kept.is_secret)
            apply(Direction::Unseal, block, after, {reg, reg, stack_pointer}, kept.origin);
    }

    std::map<size_t, int> spare_slots;
};

} // namespace sealed
