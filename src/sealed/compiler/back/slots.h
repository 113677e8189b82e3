// Chooses the accesses to spill slots that are sealed. Each target then rewrites them in its way.
#pragma once

#include "secrets.h"

namespace sealed
{

class Slots : protected Secrets
{
  public:
    using Secrets::Secrets;
    virtual ~Slots() = default;

    // A load cannot know which store came before it, so a web is sealed as a whole or not at all.
    // One that cannot be sealed is left for the check to report.
    void run()
    {
        prepare();
        find_secrets();
        std::vector<MachineInstr *> accesses;
        DenseSet<unsigned> secret, refused;
        for (MachineBasicBlock &block : function) {
            for (MachineInstr &instr : block) {
                if (instr.isDebugInstr() || !slot_operand(instr))
                    continue;
                accesses.push_back(&instr);
                if (slot_content(instr).is_secret)
                    secret.insert(web_of(instr));
                if (!can_seal(instr))
                    refused.insert(web_of(instr));
            }
        }
        for (MachineInstr *instr : accesses) {
            if (!secret.count(web_of(*instr)) || refused.count(web_of(*instr)))
                continue;
            int slot = slot_operand(*instr)->getIndex();
            frame.setObjectSize(slot, alignTo(frame.getObjectSize(slot), word_size));
            frame.setObjectAlignment(slot, std::max(frame.getObjectAlign(slot), Align(word_size)));
            seal(*instr, slot);
        }
    }

  protected:
    virtual void prepare()
    {
    }

    virtual bool can_seal(const MachineInstr &access) const = 0;
    virtual void seal(MachineInstr &access, int slot) = 0;

    // Inserts assembly that seals, or unseals a value from `origin`. To the check, the latter looks
    // like that first unsealing, so it goes on following the value and can name its field.
    static MachineInstrBuilder insert_cipher(MachineBasicBlock &block,
                                             MachineBasicBlock::iterator before,
                                             const std::string &text, const MachineInstr *origin,
                                             ArrayRef<MCRegister> written = {},
                                             ArrayRef<MCRegister> read = {})
    {
        MachineInstrBuilder made = insert_assembly(
            block, before, text + " # " + (origin ? unseal_name : spill_name), written, read);
        if (origin)
            made->setDebugLoc(origin->getDebugLoc());
        return made;
    }
};

} // namespace sealed
