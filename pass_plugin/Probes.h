// Emits probes as inline assembly. Each one records its own address in a
// section, so that a reader can tell it from the program's instructions.
// docs/how-it-works/counters.md describes the scheme and the section's format.

#ifndef GREENCC_PROBES_H
#define GREENCC_PROBES_H

#include "Placement.h"

namespace llvm {
class GlobalValue;
class GlobalVariable;
} // namespace llvm

namespace greencc {

enum class Isa { X86_64, AArch64 };

class ProbeWriter {
public:
  ProbeWriter(llvm::Module &M, Isa Target, bool FunctionSections);

  /// Tells the runtime, before each call that installs a seccomp filter, to
  /// make no more system calls.
  void announceSandboxes(llvm::Function &F);

  /// Adds one counter per site.
  void instrument(llvm::Function &F, const Placement &Chosen);

  /// Keeps alive the globals that only assembly text refers to.
  void finish();

  bool usesTls() const { return UsesTls; }

private:
  llvm::GlobalVariable *createWords(size_t Count, const char *Section);
  llvm::GlobalVariable *hooks();

  llvm::Module &M;
  Isa Target;
  bool FunctionSections;
  /// Executables find their slot through TLS. Libraries must not: that would
  /// make dlopen fail once the loader's small static TLS reserve is used up.
  bool UsesTls;
  llvm::GlobalVariable *Hooks = nullptr;
  std::vector<llvm::GlobalValue *> Used;
};

} // namespace greencc

#endif
