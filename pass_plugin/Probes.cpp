#include "Probes.h"
#include "runtime/abi.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace greencc {
namespace {

#define LABEL(Name) ".Lgc_" Name "${:uid}"

enum class ProbeKind { Lookup = 0, Counter = 1, Entry = 2 };

/// A piece of assembly whose operands are all 64-bit registers.
struct Snippet {
  std::string Code;
  /// Code that is laid out away from the function, and is no part of the probe.
  std::string Distant;
  unsigned Outputs;
  StringRef Clobbers;
};

/// What a function's lookup refers to.
struct Labels {
  std::string Counters, Records, Hooks;

  std::string hook(size_t Offset) const {
    return Hooks + "+" + std::to_string(Offset);
  }
};
#define HOOK(Field) Names.hook(offsetof(greencc_hooks, Field))

// A lookup leaves in $0 the address of the function's counters for this thread.
// It first tests a hook, since there may be no thread pointer until the runtime
// has started. The runtime's routine keeps every register, and answers on the
// stack. The slow path also takes the address of the function's records, only
// so that a linker keeps them as long as it keeps the function.

Snippet lookupX86(const Labels &Names, bool UsesTls) {
  std::string Address = "leaq " + Names.Counters + "(%rip), $0\n";
  // The stack pointer steps over the red zone, which leaf functions use.
  std::string Slow = LABEL("slow") ": leaq " + Names.Records + "(%rip), $1\n";
  Slow += "leaq -136(%rsp), %rsp\ncall *" + HOOK(look_up) + "(%rip)\n";
  Slow += "popq $1\nleaq 128(%rsp), %rsp\n";
  Slow += Address + "addq $1, $0\njmp " LABEL("end") "\n";
  std::string Code = "movq " + (UsesTls ? HOOK(tls_offset) : HOOK(mask)) +
                     "(%rip), $1\n" + Address +
                     "testq $1, $1\n"
                     "jz " LABEL("end") "\n";
  if (UsesTls)
    return {Code + "addq %fs:($1), $0\njs " LABEL("slow") "\n", Slow, 2,
            ",~{flags}"};
  Code += "andl %fs:1, ${1:k}\naddq " + HOOK(table) + "(%rip), $1\n";
  return {Code + "addq 24($1), $0\n"
                 "movq 16($1), $1\n"
                 "cmpq %fs:0, $1\n"
                 "jne " LABEL("slow") "\n",
          Slow, 2, ",~{flags}"};
}

Snippet lookupAArch64(const Labels &Names, bool UsesTls) {
  auto Load = [](const std::string &Word) {
    return "adrp x17, " + Word + "\nldr x17, [x17, :lo12:" + Word + "]\n";
  };
  std::string Address = "adrp $0, " + Names.Counters +
                        "\nadd $0, $0, :lo12:" + Names.Counters + "\n";
  // Conditional branches reach only 1 MiB, so the slow path stays in line.
  std::string Slow = "adrp x16, " + Names.Records + "\n" + Load(HOOK(look_up)) +
                     "str x30, [sp, #-16]!\n"
                     "blr x17\n"
                     "ldp x30, x17, [sp], #16\n";
  std::string Code = Load(UsesTls ? HOOK(tls_offset) : HOOK(table)) +
                     "cbz x17, " LABEL("found") "\n"
                                                "mrs $0, tpidr_el0\n";
  Code += UsesTls ? "ldr x17, [$0, x17]\n"
                    "cmp x17, #1\n" // overflows for the unset word alone
                    "b.vc " LABEL("found") "\n"
                  : "ldr x16, [x17]\n"
                    "and x16, x16, $0, lsr #8\n"
                    "add x17, x17, x16\n"
                    "ldp x16, x17, [x17, #16]\n"
                    "cmp x16, $0\n"
                    "b.eq " LABEL("found") "\n";
  Code += Slow + LABEL("found") ":\n" + Address + "add $0, $0, x17\n";
  return {Code, "", 1, ",~{x16},~{x17},~{cc}"};
}

// An increment's last operand is the address that the lookup gave.

Snippet incrementX86(size_t Offset) {
  return {"incq " + std::to_string(Offset) + "($0)\n", "", 0, ",~{flags}"};
}

Snippet incrementAArch64(size_t Offset) {
  constexpr size_t Reach = 32768; // of a scaled 12-bit load offset
  bool Far = Offset >= Reach;
  std::string Near = std::to_string(Offset % Reach);
  std::string Code =
      Far ? "add $1, $2, #" + std::to_string(Offset - Offset % Reach) + "\n"
          : "";
  Code += "ldr $0, [$1, #" + Near + "]\nadd $0, $0, #1\n";
  Code += "str $0, [$1, #" + Near + "]\n";
  return {Code, "", Far ? 2u : 1u, ""};
}

/// Each function's records have a section of their own, so that a linker can
/// drop the two together. It is loaded, or llvm-strip would take it for debug
/// information. A partial link merges sections of one name, unless in groups.
std::string recordsSection(const Function &F, size_t Number, bool Separate) {
  auto IsPlain = [](char Letter) { return isAlnum(Letter) || Letter == '_'; };
  if ((Separate || F.hasSection()) && !F.hasComdat() &&
      !F.hasPrivateLinkage() && F.hasName() && !isDigit(F.getName()[0]) &&
      all_of(F.getName(), IsPlain))
    return GREENCC_PROBES_SECTION ",\"aG\",@progbits," + F.getName().str();
  return GREENCC_PROBES_SECTION ",\"a?\",@progbits,unique," +
         std::to_string(Number);
}

/// The directives that append a probe's record.
std::string record(const std::string &Section, const std::string &Counter,
                   float Expected, ProbeKind Kind) {
  uint32_t Bits;
  memcpy(&Bits, &Expected, sizeof Bits);
  return ".pushsection " + Section + "\n.long " LABEL("start") "-.\n.long " +
         Counter + "-.\n.long " + std::to_string(Bits) +
         "\n.short " LABEL("end") "-" LABEL("start") ", " +
         std::to_string(static_cast<int>(Kind)) + "\n.popsection";
}

/// Whether a call installs a seccomp filter, or null if it cannot.
Value *installsFilter(CallBase &Call, Isa Target) {
  constexpr int SetSeccomp = 22;
  const int Seccomp = Target == Isa::X86_64 ? 317 : 277;
  const int Prctl = Target == Isa::X86_64 ? 157 : 167;
  IRBuilder<> Builder(&Call);
  auto Is = [&](unsigned Index, int Number) -> Value * {
    Value *Given =
        Index < Call.arg_size() ? Call.getArgOperand(Index) : nullptr;
    return Given && Given->getType()->isIntegerTy()
               ? Builder.CreateICmpEQ(
                     Given, ConstantInt::get(Given->getType(), Number))
               : Builder.getFalse();
  };
  StringRef Name = Call.getCalledOperand()->stripPointerCasts()->getName();
  Value *Result =
      Builder.getInt1(Name == "seccomp_load" || Name == "minijail_enter");
  if (Name == "prctl")
    Result = Is(0, SetSeccomp);
  else if (Name == "syscall" && (Result = Is(0, Prctl)) != Builder.getFalse())
    Result = Builder.CreateOr(Builder.CreateAnd(Result, Is(1, SetSeccomp)),
                              Is(0, Seccomp));
  else if (Name == "syscall")
    Result = Is(0, Seccomp);
  return Result == Builder.getFalse() ? nullptr : Result;
}

Value *emit(Instruction *Before, const Snippet &Probe,
            const std::string &Record, Value *Input) {
  std::string Text = LABEL("start") ":\n" + Probe.Code + LABEL("end") ":\n";
  if (!Probe.Distant.empty())
    Text += ".subsection 1\n" + Probe.Distant + ".previous\n";
  Text += Record;

  IRBuilder<> Builder(Before);
  Builder.SetCurrentDebugLocation(DebugLoc());
  SmallVector<Type *, 3> Outputs(Probe.Outputs, Builder.getInt64Ty());
  SmallVector<StringRef, 4> Operands(Probe.Outputs, "=&r");
  SmallVector<Type *, 1> InputTypes;
  SmallVector<Value *, 1> Inputs;
  if (Input) {
    Operands.push_back("r");
    InputTypes.push_back(Input->getType());
    Inputs.push_back(Input);
  }
  Type *Result = Outputs.empty() ? Builder.getVoidTy()
                 : Outputs.size() == 1
                     ? Outputs[0]
                     : StructType::get(Builder.getContext(), Outputs);
  auto *Signature = FunctionType::get(Result, InputTypes, false);
  CallInst *Call = Builder.CreateCall(
      Signature,
      InlineAsm::get(Signature, Text,
                     join(Operands, ",") + Probe.Clobbers.str(), true),
      Inputs);
  Call->setDoesNotThrow();
  // The back end never copies a convergent instruction, so each counter stays
  // in exactly one machine block.
  Call->setConvergent();
  return Outputs.size() > 1 && !Input ? Builder.CreateExtractValue(Call, 0)
                                      : Call;
}

} // namespace

ProbeWriter::ProbeWriter(Module &M, Isa Target, bool FunctionSections)
    : M(M), Target(Target), FunctionSections(FunctionSections),
      UsesTls(M.getPICLevel() == PICLevel::NotPIC ||
              M.getPIELevel() != PIELevel::Default) {}

GlobalVariable *ProbeWriter::createWords(size_t Count, const char *Section) {
  auto *Array = ArrayType::get(Type::getInt64Ty(M.getContext()), Count);
  auto *Words = new GlobalVariable(M, Array, false, GlobalValue::PrivateLinkage,
                                   Constant::getNullValue(Array),
                                   "gc_n" + Twine(Used.size()));
  Words->setSection(Section);
  Words->setAlignment(Align(8));
  Used.push_back(Words);
  return Words;
}

GlobalVariable *ProbeWriter::hooks() {
  if (!Hooks)
    Hooks = createWords(sizeof(greencc_hooks) / sizeof(uint64_t),
                        GREENCC_TEXT(GREENCC_HOOKS_SECTION));
  return Hooks;
}

void ProbeWriter::announceSandboxes(Function &F) {
  for (Instruction &I : instructions(F)) {
    auto *Call = dyn_cast<CallBase>(&I);
    Value *Installs = Call ? installsFilter(*Call, Target) : nullptr;
    if (!Installs)
      continue;
    IRBuilder<> Builder(Call);
    Type *Word = Builder.getInt64Ty();
    auto Field = [&](size_t Offset) {
      return Builder.CreateConstGEP2_64(hooks()->getValueType(), hooks(), 0,
                                        Offset / sizeof(uint64_t));
    };
    Value *Own = Field(offsetof(greencc_hooks, sandboxed));
    Value *Distance = Builder.CreateLoad(
        Word, Field(offsetof(greencc_hooks, to_sandboxed)), true);
    Value *Flag = Builder.CreateIntToPtr(
        Builder.CreateAdd(Builder.CreatePtrToInt(Own, Word), Distance),
        Own->getType());
    // Before a call that turns out harmless, this rewrites the distance.
    Builder.CreateStore(
        Builder.CreateSelect(Installs, Builder.getInt64(1), Distance),
        Builder.CreateSelect(Installs, Flag,
                             Field(offsetof(greencc_hooks, to_sandboxed))),
        true);
  }
}

void ProbeWriter::instrument(Function &F, ArrayRef<CounterSite> Sites) {
  std::string HooksLabel = ".L" + hooks()->getName().str();
  GlobalVariable *Counters =
      createWords(Sites.size(), GREENCC_TEXT(GREENCC_COUNTERS_SECTION));
  Counters->setComdat(F.getComdat());
  std::string Label = ".L" + Counters->getName().str();
  Labels Names{Label, Label + "_records", HooksLabel};
  std::string Section = recordsSection(F, Used.size(), FunctionSections);
  bool X86 = Target == Isa::X86_64;

  Value *Base =
      emit(Sites[0].Before, (X86 ? lookupX86 : lookupAArch64)(Names, UsesTls),
           record(Section + "\n.p2align 2\n" + Names.Records + ":", Label, 1,
                  ProbeKind::Lookup),
           nullptr);
  for (size_t Index = 0; Index < Sites.size(); ++Index) {
    size_t Offset = Index * sizeof(uint64_t);
    emit(Sites[Index].Before, (X86 ? incrementX86 : incrementAArch64)(Offset),
         record(Section, Label + "+" + std::to_string(Offset),
                Sites[Index].Expected,
                Index ? ProbeKind::Counter : ProbeKind::Entry),
         Base);
  }
}

void ProbeWriter::finish() { appendToCompilerUsed(M, Used); }

} // namespace greencc
