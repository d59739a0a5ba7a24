// Guesses which way each branch goes, so that counters can take the other way.

#ifndef GREENCC_LIKELIHOOD_H
#define GREENCC_LIKELIHOOD_H

#include "llvm/IR/Instruction.h"
#include "llvm/IR/PassManager.h"

namespace llvm {
class BranchProbabilityInfo;
} // namespace llvm

namespace greencc {

/// Marks a branch whose weights the plugin wrote, only to keep the layout.
constexpr char MadeUpWeights[] = "greencc.split";

inline bool hasGivenWeights(const llvm::Instruction &Branch) {
  return Branch.hasMetadata(llvm::LLVMContext::MD_prof) &&
         !Branch.getMetadata(MadeUpWeights);
}

/// Fills `Guess` for every block. Weights that a branch already has, from a
/// profile or from __builtin_expect, stand. The code generator never sees the
/// guess, so a wrong one costs only some increments.
void guessBranches(llvm::Function &F, llvm::FunctionAnalysisManager &FAM,
                   llvm::BranchProbabilityInfo &Guess);

} // namespace greencc

#endif
