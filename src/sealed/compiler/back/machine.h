// What the passes over machine code need of a target, whose own headers are not installed.
#pragma once

#include "cipher.h"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetInstrInfo.h>

namespace sealed
{

inline MCRegister register_named(const TargetRegisterInfo &registers, StringRef name)
{
    for (unsigned each = 1; each < registers.getNumRegs(); each++)
        if (name == registers.getName(each))
            return each;
    return MCRegister::NoRegister;
}

inline void insert_assembly(MachineBasicBlock &block, MachineBasicBlock::iterator before,
                            const std::string &text, MCRegister written)
{
    MachineFunction &function = *block.getParent();
    BuildMI(block, before, DebugLoc(),
            function.getSubtarget().getInstrInfo()->get(TargetOpcode::INLINEASM))
        .addExternalSymbol(function.createExternalSymbolName(text))
        .addImm(InlineAsm::Extra_HasSideEffects)
        .addImm(register_output_flag())
        .addReg(written, RegState::Define);
}

} // namespace sealed
