#ifndef GREENCC_CONDITIONS_H
#define GREENCC_CONDITIONS_H

#include "Probes.h"

namespace greencc {

/// Instruction selection turns a branch on `a && b` into two branches, with a
/// block between them that no counter could see. This does the same beforehand.
void splitConditions(llvm::Function &F, Isa Target,
                     llvm::FunctionAnalysisManager &FAM);

/// The same for a switch of scattered cases. Returns whether there was one.
bool splitSwitches(llvm::Function &F, Isa Target);

} // namespace greencc

#endif
