// Seals spills on x86-64, where almost any instruction may use a slot, at any width. So the
// instruction stays, and uses a buffer in the frame instead. The runtime fills that from the slot
// before, or empties it into the slot afterwards, and changes no register or flag.
#pragma once

#include "slots.h"

#include <optional>

namespace sealed
{

class X86Slots : public Slots
{
  public:
    using Slots::Slots;

  private:
    static constexpr unsigned address_parts = 5;

    // The buffer could not be wiped after a call or a jump, so those load their target first.
    void prepare() override
    {
        for (MachineBasicBlock &block : function) {
            for (MachineInstr &instr : make_early_inc_range(block)) {
                if (!(instr.isCall() || instr.isTerminator()) || !slot_operand(instr))
                    continue;
                SmallVector<MachineInstr *, 2> parts;
                MCRegister target = scratch_at(instr);
                if (!target ||
                    !opcodes.unfoldMemoryOperand(function, instr, target, true, false, parts))
                    continue;
                for (MachineInstr *part : parts)
                    block.insert(instr, part);
                if (instr.shouldUpdateCallSiteInfo())
                    function.moveCallSiteInfo(&instr, parts.back());
                instr.eraseFromParent();
            }
        }
    }

    static const MachineMemOperand *slot_access(const MachineInstr &access)
    {
        for (const MachineMemOperand *memory : access.memoperands())
            if (isa_and_nonnull<FixedStackPseudoSourceValue>(memory->getPseudoValue()))
                return memory;
        return nullptr;
    }

    bool can_seal(const MachineInstr &access) const override
    {
        return slot_access(access) && !access.isCall() && !access.isTerminator() &&
               !access.isInlineAsm();
    }

    void seal(MachineInstr &access, int slot) override
    {
        MachineBasicBlock &block = *access.getParent();
        MachineBasicBlock::iterator after = std::next(access.getIterator());
        unsigned size = alignTo(size_of(*slot_access(access)), word_size);
        make_room(size, frame.getObjectAlign(slot));

        if (reads_slot(access))
            call("privcall_detail_unseal_spill", block, access, slot, size,
                 slot_content(access).origin);
        if (writes_slot(access))
            call("privcall_detail_seal_spill", block, after, slot, size, nullptr);
        else
            for (unsigned offset = 0; offset < size; offset += word_size)
                add_operand(insert_cipher(block, after, "movq $$0, $0", nullptr), *buffer, offset);

        // Debug information that looks for a result in the buffer would crash LLVM.
        if (writes_slot(access))
            access.dropDebugNumber();
        slot_operand(access)->setIndex(*buffer);
        access.setMemRefs(function,
                          access_to(*buffer, slot_access(access)->getFlags() |
                                                 MachineMemOperand::MOVolatile | buffer_flag));
    }

    void make_room(unsigned size, Align alignment)
    {
        if (!buffer) {
            buffer = frame.CreateStackObject(size, alignment, false);
            request = frame.CreateStackObject(4 * word_size, Align(word_size), false);
        }
        frame.setObjectSize(*buffer, std::max<int64_t>(frame.getObjectSize(*buffer), size));
        frame.setObjectAlignment(*buffer, std::max(frame.getObjectAlign(*buffer), alignment));
    }

    void add_operand(const MachineInstrBuilder &assembly, int slot, unsigned offset = 0) const
    {
        add_address(assembly.addImm(memory_flag(address_parts)), slot, offset);
    }

    // Fills in a struct pc_sealed_spill. The call overwrites no red zone, since a function with
    // secrets calls the runtime anyway, and so has none. It goes round the PLT, which may change
    // registers.
    void call(const std::string &routine, MachineBasicBlock &block,
              MachineBasicBlock::iterator before, int slot, unsigned size,
              const MachineInstr *origin) const
    {
        std::string text = "movq %rax, $0; leaq $4, %rax; movq %rax, $1; leaq $5, %rax; "
                           "movq %rax, $2; movq $$" +
                           std::to_string(size / word_size) + ", $3; leaq $0, %rax; call *" +
                           routine + "@GOTPCREL(%rip)";
        MachineInstrBuilder made = insert_cipher(block, before, text, origin);
        for (unsigned word = 0; word < 4; word++)
            add_operand(made, request, word * word_size);
        add_operand(made, slot);
        add_operand(made, *buffer);
        made->getOperand(InlineAsm::MIOp_ExtraInfo)
            .setImm(InlineAsm::Extra_HasSideEffects | InlineAsm::Extra_MayStore);
        made.addMemOperand(access_to(*buffer, MachineMemOperand::MOStore | buffer_flag));
    }

    std::optional<int> buffer;
    int request = 0;
};

} // namespace sealed
