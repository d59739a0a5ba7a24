// Chooses where a function's counters go.

#ifndef GREENCC_PLACEMENT_H
#define GREENCC_PLACEMENT_H

#include "Rounds.h"

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/PassManager.h"

#include <vector>

namespace llvm {
class CallBase;
class Instruction;
} // namespace llvm

namespace greencc {

/// Knows which calls may not come back exactly once: through exit, longjmp, an
/// exception, fork or setjmp. Flow is not conserved across those.
class Escapes {
public:
  explicit Escapes(const llvm::Module &M);
  bool mayEscape(const llvm::CallBase &Call) const;

private:
  llvm::SmallPtrSet<const llvm::Function *, 32> Returning;
};

struct LoopExit {
  llvm::Instruction *Before;
  Distance Rounds;
};

struct CounterSite {
  llvm::Instruction *Before;
  /// Executions per call of the function, as the compiler expects them.
  float Expected;
  /// If there are any, the site heads a loop, and its counter is added to only
  /// where that loop is left.
  llvm::SmallVector<LoopExit, 0> Exits = {};
};

/// The fewest and coldest places whose counts give every block's count by flow
/// conservation. The first counts calls. Critical edges are split as needed.
std::vector<CounterSite> placeCounters(llvm::Function &F, const Escapes &Calls,
                                       llvm::FunctionAnalysisManager &FAM);

/// That also puts a trap after each call that never returns. AArch64's back end
/// deletes such a trap, unless this has made it forget which calls those are.
void forgetNoReturn(llvm::Module &M);

} // namespace greencc

#endif
