// Finds the loops whose rounds can be counted all at once, from how far one of
// their variables has moved.

#ifndef GREENCC_ROUNDS_H
#define GREENCC_ROUNDS_H

#include "llvm/IR/Dominators.h"

#include <optional>

namespace llvm {
class Loop;
} // namespace llvm

namespace greencc {

/// The number of rounds of one pass through a loop: `(To - From) / Step`, and
/// one more if `To` is from before the last step.
struct Distance {
  llvm::Value *From, *To;
  int64_t Step;
  bool LacksLastStep;
};

/// A variable that moves by the same amount in every round.
struct Stepper {
  llvm::PHINode *Current;
  llvm::Value *Start;
  llvm::Instruction *Next;
  int64_t Step;

  /// How far it has moved when the loop is left from this block.
  Distance leaving(const llvm::BasicBlock &Exiting,
                   const llvm::DominatorTree &Tree) const;
};

/// Nothing unless each pass through the loop surely ends, and soon: one that a
/// crash cuts short is never counted. So the loop must walk through memory,
/// hold no other loop, and neither wait for anything nor call the program.
std::optional<Stepper> findStepper(const llvm::Loop &Body);

} // namespace greencc

#endif
