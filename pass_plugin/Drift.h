// Warns when hot functions no longer match the profile of `greencc tune`.

#pragma once

#include "llvm/Passes/PassBuilder.h"

namespace greencc {

/// Each line of `Rows` has a source's path as typed, a symbol and its share of
/// the training run, between tabs.
void registerDriftCheck(llvm::PassBuilder &Builder, llvm::StringRef Rows);

} // namespace greencc
