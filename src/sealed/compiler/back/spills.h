// Follows plain values through a function's registers, once those are allocated, and reports each
// that reaches the stack. It also clears the dead ones before a call or a return, since other
// functions save registers without asking what is in them.
#pragma once

#include "machine.h"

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
        for (const Instruction &each : instructions(function.getFunction())) {
            const auto *call = dyn_cast<CallInst>(&each);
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
                for (MachineInstr &each : block)
                    step(each, state);
                for (const MachineBasicBlock *next : block.successors())
                    changed |= entries[next].merge(state);
            }
        }
        settled = true;
        for (MachineBasicBlock &block : function)
            for (MachineInstr &each : block)
                step(each, entries[&block]);
    }

  private:
    struct State {
        // The registers with a value that was unsealed, or computed from one, and where that was.
        std::map<unsigned, const MachineInstr *> plain;
        // Those whose value was spilled, or saved by a callee. It may turn out to be for sealing.
        std::set<unsigned> exposed;
        // Those that may point into the stack.
        std::set<unsigned> stack;

        bool merge(const State &other)
        {
            size_t before = plain.size() + exposed.size() + stack.size();
            plain.insert(other.plain.begin(), other.plain.end());
            exposed.insert(other.exposed.begin(), other.exposed.end());
            stack.insert(other.stack.begin(), other.stack.end());
            return plain.size() + exposed.size() + stack.size() != before;
        }
    };

    // RAX for AL. What RISC-V has above a register is a pair of them.
    unsigned whole(Register part) const
    {
        unsigned widest = part;
        for (MCPhysReg each : registers.superregs(part))
            if (!riscv && registers.isSuperRegister(widest, each))
                widest = each;
        return widest;
    }

    static bool is_primitive(const MachineInstr &each, StringRef name)
    {
        if (each.isInlineAsm())
            return StringRef(each.getOperand(0).getSymbolName()).endswith(name);
        return each.isCall() && each.getOperand(0).isGlobal() &&
               each.getOperand(0).getGlobal()->getName() == name;
    }

    enum class Role {
        Data,
        Address
    };

    // The registers that an instruction reads in that role.
    std::vector<unsigned> inputs(const MachineInstr &each, Role role) const
    {
        std::vector<unsigned> found;
        const MCInstrDesc &description = each.getDesc();
        for (unsigned i = 0; i < each.getNumOperands(); i++) {
            const MachineOperand &operand = each.getOperand(i);
            if (!operand.isReg() || !operand.getReg() || !operand.isUse() ||
                (operand.isUndef() && !each.isInlineAsm()))
                continue;
            bool is_address = riscv ? i == 1
                                    : i < description.getNumOperands() &&
                                          description.OpInfo[i].OperandType == MCOI::OPERAND_MEMORY;
            is_address &= each.mayLoadOrStore() && !each.isInlineAsm();
            if (is_address == (role == Role::Address))
                found.push_back(whole(operand.getReg()));
        }
        return found;
    }

    bool writes_stack(const MachineInstr &each, const State &state) const
    {
        if (!each.mayStore() || each.isInlineAsm())
            return false;
        if (each.readsRegister(stack_pointer, &registers) ||
            each.readsRegister(registers.getFrameRegister(function), &registers) ||
            any_of(inputs(each, Role::Address),
                   [&](unsigned one) { return state.stack.count(one); }))
            return true;
        return any_of(each.memoperands(), [](const MachineMemOperand *memory) {
            if (const PseudoSourceValue *place = memory->getPseudoValue())
                return place->isStack() || isa<FixedStackPseudoSourceValue>(place);
            SmallVector<const Value *> objects;
            if (memory->getValue())
                getUnderlyingObjects(memory->getValue(), objects);
            return any_of(objects, [](const Value *object) { return isa<AllocaInst>(object); });
        });
    }

    // Once loops are optimised, a store may no longer say which variable it writes.
    void follow_stack_addresses(const MachineInstr &each, ArrayRef<unsigned> read,
                                State &state) const
    {
        bool derives = !each.isCall() && !each.isInlineAsm() && any_of(read, [&](unsigned one) {
            return one == stack_pointer ? !each.mayLoadOrStore() : state.stack.count(one) != 0;
        });
        for (const MachineOperand &operand : each.operands()) {
            if (!operand.isReg() || !operand.getReg() || !operand.isDef())
                continue;
            // The flags, which are implicit, are no address.
            if (derives && !operand.isImplicit())
                state.stack.insert(whole(operand.getReg()));
            else if (!derives)
                state.stack.erase(whole(operand.getReg()));
        }
    }

    bool reloads(const MachineInstr &each) const
    {
        return each.mayLoad() && any_of(each.memoperands(), [&](const MachineMemOperand *memory) {
                   const auto *slot =
                       dyn_cast_or_null<FixedStackPseudoSourceValue>(memory->getPseudoValue());
                   return slot &&
                          function.getFrameInfo().isSpillSlotObjectIndex(slot->getFrameIndex());
               });
    }

    void step(MachineInstr &each, State &state)
    {
        if (each.isDebugInstr())
            return;
        bool seals = is_primitive(each, seal_name), unseals = is_primitive(each, unseal_name);
        std::vector<unsigned> read = inputs(each, Role::Data);
        const MachineInstr *origin = nullptr;
        for (unsigned input : read)
            if (!origin && state.plain.count(input))
                origin = state.plain[input];

        if (seals)
            check_before_sealing(each, read, state);
        if (origin && !each.isCall() && writes_stack(each, state))
            complain(*origin, "is written to the stack", &each);
        if (!seals && !unseals && (each.isCall() || each.isReturn()))
            leave(each, state);

        if (seals || unseals || each.isCall())
            origin = unseals ? &each : nullptr;
        bool exposed = reloads(each) || (!seals && !unseals && !each.isCall() && !read.empty() &&
                                         is_splat(read) && state.exposed.count(read.front()));
        write(each, state, origin, exposed);
        follow_stack_addresses(each, read, state);
    }

    // A constant is no secret, and a value that was unsealed has had its report.
    void check_before_sealing(const MachineInstr &seal, ArrayRef<unsigned> read, const State &state)
    {
        unsigned input = riscv ? read.front() : unsigned(register_named(registers, "RDI"));
        if (state.exposed.count(input) && !state.plain.count(input) &&
            computed.count(seal.getDebugLoc().get()))
            complain(seal, "may be on the stack before it is sealed", nullptr);
    }

    void write(const MachineInstr &each, State &state, const MachineInstr *origin, bool exposed)
    {
        for (const MachineOperand &operand : each.operands()) {
            if (operand.isRegMask()) {
                for (unsigned one = 1; one < registers.getNumRegs(); one++)
                    if (operand.clobbersPhysReg(one)) {
                        state.plain.erase(one);
                        state.exposed.erase(one);
                    }
            }
        }
        for (const MachineOperand &operand : each.operands()) {
            if (!operand.isReg() || !operand.getReg() || !operand.isDef() ||
                function.getRegInfo().isReserved(operand.getReg()))
                continue;
            unsigned written = whole(operand.getReg());
            state.plain.erase(written);
            state.exposed.erase(written);
            if (origin)
                state.plain[written] = origin;
            if (exposed)
                state.exposed.insert(written);
        }
    }

    // At a call or a return. The x86-64 runtime is exempt: it wipes the stack that it used.
    void leave(MachineInstr &exit, State &state)
    {
        LivePhysRegs live(registers);
        live.addLiveOuts(*exit.getParent());
        for (const MachineInstr &later : reverse(*exit.getParent())) {
            if (!later.isDebugInstr())
                live.stepBackward(later);
            if (&later == &exit)
                break;
        }
        for (auto [held, origin] : std::exchange(state.plain, {})) {
            if (live.available(function.getRegInfo(), held)) {
                clear(held, exit);
            } else if (!exit.isReturn() && !exit.modifiesRegister(held, &registers)) {
                complain(*origin, "is in a register that the callee may save on the stack", &exit);
                state.plain[held] = origin;
            }
        }
        for (const MCPhysReg *saved = function.getRegInfo().getCalleeSavedRegs(); *saved; saved++)
            if (!function.getRegInfo().isReserved(*saved))
                state.exposed.insert(*saved);
    }

    void clear(unsigned held, MachineInstr &exit) const
    {
        std::string name = StringRef(registers.getName(held)).lower();
        if (!settled || name[0] != (riscv ? 'x' : 'r'))
            return;
        MachineBasicBlock &block = *exit.getParent();
        // A conditional tail call shares its block's end with a path that goes on.
        if (exit.isTerminator() && !block.succ_empty())
            return;
        insert_assembly(block, exit, riscv ? "li " + name + ", 0" : "movq $$0, %" + name, held);
    }

    void complain(const MachineInstr &primitive, const char *what, const MachineInstr *culprit)
    {
        const DebugLoc &where = primitive.getDebugLoc();
        if (!settled || options.spills == Spills::Ignore || !reported.insert(where.get()).second)
            return;
        StringRef field = where ? fields.lookup(where.get()) : "";
        std::string message = "a plain value of ";
        message += field.empty() ? "a sealed field " : "'" + field.str() + "' ";
        message += what;
        if (culprit && culprit->getDebugLoc() && culprit->getDebugLoc().getLine())
            message += " at line " + std::to_string(culprit->getDebugLoc().getLine());
        message += ", in '" + function.getName().str() + "'; ";
        message += function.getFunction().hasOptNone() ? "build with optimisation"
                                                       : "keep it for less time";
        report(function.getFunction(), where, message,
               options.spills == Spills::Error ? DS_Error : DS_Warning);
    }

    MachineFunction &function;
    const TargetRegisterInfo &registers;
    bool riscv;
    MCRegister stack_pointer;
    DenseMap<const DILocation *, StringRef> fields;
    // Where what is sealed is not a constant.
    DenseSet<const DILocation *> computed;
    DenseSet<const DILocation *> reported;
    // Whether the states are final, so that it is time to act on them.
    bool settled = false;
};

} // namespace sealed
