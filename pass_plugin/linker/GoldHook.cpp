// Makes LLVMgold, which does LTO for bfd, gold and mold, load the pass plugin.
//
// It has no option for that, although the LLVM library that it calls has one.
// Preloaded into the linker, this stands in for the constructor of lto::LTO,
// whose mangled name is CONSTRUCTOR, and adds the plugin to its configuration.

// This is loaded before LLVM is, so it may need none of its symbols.
#define LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING 1
#include "llvm/LTO/Config.h"

#include <dlfcn.h>

// After the configuration come the ThinLTO back end and up to two integers.
extern "C" void construct(void *, llvm::lto::Config *, void *, void *,
                          void *) __asm__(CONSTRUCTOR);

void construct(void *Self, llvm::lto::Config *Config, void *Third, void *Fourth,
               void *Fifth) {
  Dl_info Caller;
  dladdr(__builtin_return_address(0), &Caller);
  // The plugin needs LLVM's symbols, which the linker loaded privately.
  void *Gold = dlopen(Caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  if (const char *Plugin = getenv("GREENCC_LINK_PLUGIN"))
    Config->PassPlugins.push_back(Plugin);
  auto *Real = reinterpret_cast<decltype(&construct)>(dlsym(Gold, CONSTRUCTOR));
  Real(Self, Config, Third, Fourth, Fifth);
}
