// Finds the registers and spill slots that hold a secret, before the frame is laid out.
//
// It builds a graph. A node is what one instruction wrote to one register or slot, or what that
// holds on entry to a block. An edge leads from a value to each that is made from it.
#pragma once

#include "machine.h"

#include <llvm/ADT/IntEqClasses.h>
#include <llvm/Analysis/ValueTracking.h>

#include <map>

namespace sealed
{

class Secrets : protected Machine
{
  public:
    using Machine::Machine;

  protected:
    struct Content {
        bool is_secret = false;
        // The unsealing that it was computed from, if there is one.
        const MachineInstr *origin = nullptr;
    };

    void find_secrets()
    {
        for (MachineBasicBlock &block : function) {
            Holdings now;
            for (MachineInstr &instr : block)
                if (!instr.isDebugInstr())
                    step(instr, now);
            for (MachineBasicBlock *next : block.successors())
                arrivals[next].emplace_back(&block, now);
        }
        link_blocks();
        spread_secrets();
    }

    // What one of `scalars` holds before a call, or before an access to a slot.
    const Content &content(const MachineInstr &instr, unsigned reg) const
    {
        return nodes[held.at(&instr).lookup(reg)];
    }

    // What an instruction reads from its slot, or else writes there.
    const Content &slot_content(const MachineInstr &instr) const
    {
        return nodes[accessed.lookup(&instr)];
    }

    // A web is the stores and loads of a slot that can reach each other. Unrelated values share
    // slots, so one slot may have several.
    unsigned web_of(const MachineInstr &instr) const
    {
        return webs.findLeader(accessed.lookup(&instr));
    }

    // The x86-64 runtime is left out, since it wipes the stack that it used.
    static bool calls_other_code(const MachineInstr &instr)
    {
        return instr.isCall() && !instr.isReturn() && !is_cipher_call(instr, seal_name) &&
               !is_cipher_call(instr, unseal_name);
    }

    // A folded push loads from its slot, and stores elsewhere.
    static bool writes_slot(const MachineInstr &instr)
    {
        return any_of(instr.memoperands(), [](const MachineMemOperand *memory) {
            return memory->isStore() &&
                   isa_and_nonnull<FixedStackPseudoSourceValue>(memory->getPseudoValue());
        });
    }

    static bool reads_slot(const MachineInstr &instr)
    {
        return instr.mayLoad() || !writes_slot(instr);
    }

  private:
    // An index into `nodes`. Node 0 stands for all that is of no interest, and has no edges.
    using Id = unsigned;
    // A register's number, or a slot's index above those.
    using Place = unsigned;
    using Holdings = DenseMap<Place, Id>;

    // Each kind includes those before it.
    enum class Flow {
        Copy,
        Computation,
        Lookup
    };

    struct Node : Content {
        SmallVector<std::pair<Id, Flow>, 2> sources, results;
    };

    Id new_node()
    {
        nodes.emplace_back();
        webs.grow(nodes.size());
        return nodes.size() - 1;
    }

    void link(Id source, Id result, Flow flow)
    {
        if (!source)
            return;
        nodes[source].results.emplace_back(result, flow);
        nodes[result].sources.emplace_back(source, flow);
    }

    Id value_in(Place place, const MachineBasicBlock *block, const Holdings &now)
    {
        if (auto written = now.find(place); written != now.end())
            return written->second;
        auto [entry, is_new] = entries.try_emplace({block, place});
        if (is_new) {
            entry->second = new_node();
            unlinked.emplace_back(block, place);
        }
        return entry->second;
    }

    // An entry of a table tells its index. What a secret pointer points at is ordinary data.
    static bool reads_table(const MachineInstr &instr)
    {
        return any_of(instr.memoperands(), [](const MachineMemOperand *memory) {
            return memory->getValue() &&
                   isa<GlobalVariable>(getUnderlyingObject(memory->getValue()));
        });
    }

    void step(MachineInstr &instr, Holdings &now)
    {
        MachineBasicBlock *block = instr.getParent();
        if (calls_other_code(instr) || slot_operand(instr))
            for (unsigned reg : scalars)
                held[&instr][reg] = value_in(reg, block, now);

        Id result = new_node();
        if (is_cipher_call(instr, unseal_name)) {
            nodes[result].origin = &instr;
            unsealed.push_back(result);
        } else if (is_cipher_call(instr, seal_name)) {
            if (!seals_constant(instr))
                to_be_sealed.push_back(value_in(sealed_register(instr), block, now));
        } else {
            link_inputs(instr, result, now);
        }

        if (instr.isCall())
            forget_after_call(instr, now);
        for (const MachineOperand &operand : instr.operands())
            if (operand.isReg() && operand.isDef() && operand.getReg() &&
                !function.getRegInfo().isReserved(operand.getReg()))
                now[full_register(operand.getReg())] = result;
        for (MachineBasicBlock *next : block->successors())
            if (jumps_early(instr, *next))
                arrivals[next].emplace_back(block, now);
    }

    void link_inputs(MachineInstr &instr, Id result, Holdings &now)
    {
        const MachineBasicBlock *block = instr.getParent();
        int unused = 0;
        bool copies = instr.isCopyLike() || opcodes.isLoadFromStackSlot(instr, unused) ||
                      opcodes.isStoreToStackSlot(instr, unused);
        auto read = [&](Place place, Flow flow) {
            Id source = value_in(place, block, now);
            if (!instr.isCall())
                link(source, result, flow);
            return source;
        };
        Flow flow = copies ? Flow::Copy : Flow::Computation;
        for (unsigned reg : inputs(instr, Role::Data))
            read(reg, flow);
        if (reads_table(instr))
            for (unsigned reg : inputs(instr, Role::Address))
                read(reg, Flow::Lookup);

        const MachineOperand *operand = slot_operand(instr);
        if (!operand)
            return;
        Place slot = registers.getNumRegs() + operand->getIndex();
        Id access = accessed[&instr] = reads_slot(instr) ? read(slot, flow) : result;
        if (writes_slot(instr)) {
            webs.join(access, result);
            now[slot] = result;
        }
        // No edge shows where longjmp comes from, so all accesses to a slot must agree.
        if (function.exposesReturnsTwice())
            webs.join(access, first_access.try_emplace(slot, access).first->second);
    }

    // A dead secret is cleared before the call, so it is gone as well.
    void forget_after_call(MachineInstr &call, Holdings &now) const
    {
        for (const MachineOperand &operand : call.operands())
            for (unsigned reg = 1; operand.isRegMask() && reg < registers.getNumRegs(); reg++)
                if (operand.clobbersPhysReg(reg))
                    now[reg] = 0;
        if (!calls_other_code(call))
            return;
        LiveRegUnits live = live_before(*call.getParent(), call);
        for (unsigned reg : scalars)
            if (live.available(reg))
                now[reg] = 0;
    }

    void link_blocks()
    {
        while (!unlinked.empty()) {
            auto [block, place] = unlinked.pop_back_val();
            Id entry = entries[{block, place}];
            for (const auto &[from, holdings] : arrivals[block]) {
                Id source = value_in(place, from, holdings);
                link(source, entry, Flow::Copy);
                if (place >= registers.getNumRegs())
                    webs.join(source, entry);
            }
        }
    }

    // Marks as secret all that `found` reaches by those edges, and gives it.
    template <typename Edges>
    std::vector<Id> spread(std::vector<Id> found, Edges Node::*edges, Flow most)
    {
        DenseSet<Id> seen(found.begin(), found.end());
        for (size_t i = 0; i < found.size(); i++) {
            nodes[found[i]].is_secret = found[i] != 0;
            for (auto [next, flow] : nodes[found[i]].*edges)
                if (flow <= most && seen.insert(next).second)
                    found.push_back(next);
        }
        return found;
    }

    void spread_secrets()
    {
        for (Id id : spread(unsealed, &Node::results, Flow::Computation))
            for (auto [next, flow] : nodes[id].results)
                if (flow != Flow::Lookup && !nodes[next].origin)
                    nodes[next].origin = nodes[id].origin;
        spread(unsealed, &Node::results, Flow::Lookup);
        spread(spread(to_be_sealed, &Node::sources, Flow::Computation), &Node::results, Flow::Copy);
    }

    std::vector<Node> nodes = {Node()};
    IntEqClasses webs;
    std::vector<Id> unsealed, to_be_sealed;
    std::map<const MachineInstr *, Holdings> held;
    DenseMap<const MachineInstr *, Id> accessed;
    Holdings first_access;
    DenseMap<std::pair<const MachineBasicBlock *, Place>, Id> entries;
    // The entries that have no edges from the blocks before them yet.
    SmallVector<std::pair<const MachineBasicBlock *, Place>> unlinked;
    // For each way into a block, where it comes from and what was written there.
    std::map<const MachineBasicBlock *, std::vector<std::pair<const MachineBasicBlock *, Holdings>>>
        arrivals;
};

} // namespace sealed
