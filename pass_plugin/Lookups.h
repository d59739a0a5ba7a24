// Chooses where a function looks its counters up again.

#ifndef GREENCC_LOOKUPS_H
#define GREENCC_LOOKUPS_H

#include "Placement.h"

namespace greencc {

/// To keep the counters' address through a call costs a saved register, and so
/// a stack frame on every path. Where calls are rare it is cheaper to find the
/// address anew after them. This gives the instructions before which to do so.
std::vector<llvm::Instruction *> repeatedLookups(llvm::Function &F,
                                                 const Placement &Counters);

} // namespace greencc

#endif
