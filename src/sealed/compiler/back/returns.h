// Seals return addresses. The tweak is the stack pointer on entry.
#pragma once

#include "machine.h"

#include <llvm/IR/Intrinsics.h>
#include <llvm/MC/MCDwarf.h>

namespace sealed
{

inline void refuse_reading_return_addresses(Module &module)
{
    Function *reader = module.getFunction(Intrinsic::getName(Intrinsic::returnaddress));
    if (!reader)
        return;
    for (User *call : reader->users())
        report_error(cast<Instruction>(call),
                     "the return address is sealed; build this file without return-addresses");
}

// The call has already pushed the address, so it is sealed on the stack. This runs after inlining.
inline void seal_x86_return_address(Function &function)
{
    if (function.isDeclaration() || function.hasFnAttribute(Attribute::Naked))
        return;
    Layout layout = Layout::of_one_value("return address", {word_size, false, return_address_key});
    auto slot = [](Cipher &code) {
        return code.word_at(
            code.CreateIntrinsic(Intrinsic::addressofreturnaddress, {code.byte_pointer()}, {}), 0);
    };
    Cipher code(&*function.getEntryBlock().getFirstInsertionPt());
    Value *place = slot(code);
    code.store(place, code.CreateLoad(code.getInt64Ty(), place, true), layout, true);
    for (BasicBlock &block : function) {
        if (!isa<ReturnInst>(block.getTerminator()))
            continue;
        CallInst *jump = block.getTerminatingMustTailCall();
        code.SetInsertPoint(jump ? jump : block.getTerminator());
        place = slot(code);
        code.CreateStore(code.load(place, code.getInt64Ty(), layout, true), place, true);
    }
}

// Tells an unwinder, such as that of pthread_exit, that the stack ends here. It would otherwise
// take the sealed word for an address.
inline void end_unwinding_at(MachineFunction &function)
{
    if (function.getFunction().hasFnAttribute(Attribute::Naked))
        return;
    const TargetSubtargetInfo &target = function.getSubtarget();
    const TargetRegisterInfo &registers = *target.getRegisterInfo();
    int column = registers.getDwarfRegNum(registers.getRARegister(), true);
    BuildMI(function.front(), function.front().begin(), DebugLoc(),
            target.getInstrInfo()->get(TargetOpcode::CFI_INSTRUCTION))
        .addCFIIndex(function.addFrameInst(MCCFIInstruction::createUndefined(nullptr, column)));
}

// A function that saves `ra` seals it before the prologue, and unseals it after the epilogue.
inline void seal_riscv_return_address(MachineFunction &function)
{
    MCRegister ra = register_named(*function.getSubtarget().getRegisterInfo(), "X1");
    if (none_of(function.getFrameInfo().getCalleeSavedInfo(),
                [&](const CalleeSavedInfo &saved) { return saved.getReg() == ra; }))
        return;
    auto text = [](Direction direction) {
        return riscv_instruction(direction, {return_address_key}, "ra, ra, sp");
    };
    insert_assembly(function.front(), function.front().begin(), text(Direction::Seal), ra);
    for (MachineBasicBlock &block : function)
        if (block.isReturnBlock())
            insert_assembly(block, block.back(), text(Direction::Unseal), ra);
}

} // namespace sealed
