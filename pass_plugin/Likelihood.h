// Guesses which way each branch goes, so that counters can take the other way.

#ifndef GREENCC_LIKELIHOOD_H
#define GREENCC_LIKELIHOOD_H

#include "llvm/IR/Instruction.h"
#include "llvm/IR/PassManager.h"

namespace llvm {
class BranchInst;
class BranchProbabilityInfo;
class LoopInfo;
} // namespace llvm

namespace greencc {

/// Marks a branch whose weights the plugin wrote, only to keep the layout.
constexpr char MadeUpWeights[] = "greencc.split";

inline bool hasGivenWeights(const llvm::Instruction &Branch) {
  return Branch.hasMetadata(llvm::LLVMContext::MD_prof) &&
         !Branch.getMetadata(MadeUpWeights);
}

class Guesser {
public:
  Guesser(llvm::Function &F, llvm::FunctionAnalysisManager &FAM);

  /// Fills `Guess` for every block. Weights that a branch already has, from a
  /// profile or from __builtin_expect, stand. The code generator never sees the
  /// guess, so a wrong one costs only some increments.
  void fill(llvm::BranchProbabilityInfo &Guess) const;

  /// If GREENCC_CLUES names a file, adds a line to it for fitting the weights:
  /// how often a guessed branch went each way, and the clues of each.
  void report(const llvm::BasicBlock &Block, double First, double Second) const;

private:
  /// Null if the block ends otherwise, or its odds are known.
  const llvm::BranchInst *openBranch(const llvm::BasicBlock &Block) const;

  llvm::Function &F;
  const llvm::BranchProbabilityInfo &Usual;
  const llvm::LoopInfo &Loops;
};

} // namespace greencc

#endif
