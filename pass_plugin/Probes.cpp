#include "Probes.h"
#include "Lookups.h"
#include "runtime/abi.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;

namespace greencc {
namespace {

#define LABEL(Name) ".Lgc_" Name "${:uid}"

/// `Upkeep` is a probe that tells nothing about the block that it is in.
enum class ProbeKind { Upkeep = 0, Counter = 1, Entry = 2 };

/// Of a scaled 12-bit load offset.
constexpr size_t ReachAArch64 = 32768;

/// A piece of assembly whose outputs are all 64-bit registers.
struct Snippet {
  std::string Code;
  /// What follows the probe's own code.
  std::string Sequel;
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
// so that a linker keeps them as long as it keeps the function. At the entry,
// the probe that counts the call follows in the same piece of assembly, since
// each piece costs the back end a new parser.

Snippet lookupX86(const Labels &Names, bool UsesTls, bool AtEntry = true) {
  std::string Address = "leaq " + Names.Counters + "(%rip), $0\n";
  std::string Sequel = AtEntry ? "incq ($0)\n" LABEL("entered") ":\n" : "";
  Sequel += ".subsection 1\n" LABEL("slow") ":\n";
  if (AtEntry)
    Sequel += "leaq " + Names.Records + "(%rip), $1\n";
  // The stack pointer steps over the red zone, which leaf functions use.
  Sequel += "leaq -136(%rsp), %rsp\ncall *" + HOOK(look_up) + "(%rip)\n";
  Sequel += Address + "addq (%rsp), $0\naddq $$136, %rsp\n";
  Sequel += "jmp " LABEL("end") "\n.previous\n";
  std::string Code = "movq " + (UsesTls ? HOOK(tls_offset) : HOOK(mask)) +
                     "(%rip), $1\n" + Address +
                     "testq $1, $1\n"
                     "jz " LABEL("end") "\n";
  if (UsesTls)
    return {Code + "addq %fs:($1), $0\njs " LABEL("slow") "\n", Sequel, 2,
            ",~{flags}"};
  Code += "andl %fs:1, ${1:k}\naddq " + HOOK(table) + "(%rip), $1\n";
  return {Code + "addq 24($1), $0\n"
                 "movq 16($1), $1\n"
                 "cmpq %fs:0, $1\n"
                 "jne " LABEL("slow") "\n",
          Sequel, 2, ",~{flags}"};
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
  std::string Sequel = "ldr x16, [$0]\nadd x16, x16, #1\nstr x16, [$0]\n";
  return {Code, Sequel + LABEL("entered") ":\n", 1, ",~{x16},~{x17},~{cc}"};
}

// The other probes' first input is the address that the lookup gave.

Snippet incrementX86(size_t Offset) {
  return {"incq " + std::to_string(Offset) + "($0)\n", "", 0, ",~{flags}"};
}

/// Adds `Amount` to a counter, through $0. A far counter takes $1 as well.
Snippet addAArch64(size_t Offset, const std::string &Amount, unsigned Outputs) {
  std::string Base = "$" + std::to_string(Outputs), Code;
  if (Offset >= ReachAArch64) {
    Code = "add $1, " + Base + ", #" +
           std::to_string(Offset - Offset % ReachAArch64) + "\n";
    Base = "$1";
  }
  std::string Place =
      "[" + Base + ", #" + std::to_string(Offset % ReachAArch64) + "]\n";
  Code += "ldr $0, " + Place + "add $0, $0, " + Amount + "\nstr $0, " + Place;
  return {Code, "", Outputs, ""};
}

Snippet incrementAArch64(size_t Offset) {
  return addAArch64(Offset, "#1", Offset < ReachAArch64 ? 1 : 2);
}

/// A loop's rounds, as `(Upper - Lower + Extra) >> Shift`. They are worked out
/// inside the probe, or a reader would take that for the program's own work.
struct Formula {
  Value *Upper, *Lower;
  int64_t Extra;
  unsigned Shift;
  bool IsNarrow;

  explicit Formula(const Distance &Rounds)
      : Upper(Rounds.Step > 0 ? Rounds.To : Rounds.From),
        Lower(Rounds.Step > 0 ? Rounds.From : Rounds.To),
        Extra(Rounds.LacksLastStep * std::abs(Rounds.Step)),
        Shift(Log2_64(std::abs(Rounds.Step))),
        IsNarrow(Upper->getType()->isIntegerTy(32)) {
    auto *Known = dyn_cast<ConstantInt>(Lower);
    if (Known && isInt<11>(Known->getSExtValue())) {
      Extra -= Known->getSExtValue();
      Lower = nullptr;
    }
  }

  bool isUpper() const { return !Lower && !Extra && !Shift && !IsNarrow; }
};

Snippet addRoundsX86(size_t Offset, const Formula &Rounds) {
  std::string Counter = std::to_string(Offset);
  if (Rounds.isUpper())
    return {"addq $1, " + Counter + "($0)\n", "", 0, ",~{flags}"};
  std::string Sum = Rounds.IsNarrow ? "${0:k}\n" : "$0\n";
  std::string Code = "lea " + std::to_string(Rounds.Extra) + "(${2:q}), " + Sum;
  if (Rounds.Lower)
    Code += "sub $3, " + Sum;
  if (Rounds.Shift)
    Code += "shr $$" + std::to_string(Rounds.Shift) + ", " + Sum;
  return {Code + "addq $0, " + Counter + "($1)\n", "", 1, ",~{flags}"};
}

Snippet addRoundsAArch64(size_t Offset, const Formula &Rounds) {
  unsigned Outputs = Offset < ReachAArch64 ? 2 : 3;
  auto Register = [&](unsigned Index) {
    return "${" + std::to_string(Index) + (Rounds.IsNarrow ? ":w}" : ":x}");
  };
  std::string Sum = Register(Outputs - 1);
  std::string Code = "add " + Sum + ", " + Register(Outputs + 1) + ", #" +
                     std::to_string(Rounds.Extra) + "\n";
  if (Rounds.Lower)
    Code += "sub " + Sum + ", " + Sum + ", " + Register(Outputs + 2) + "\n";
  Snippet Add = addAArch64(Offset,
                           "$" + std::to_string(Outputs - 1) + ", lsr #" +
                               std::to_string(Rounds.Shift),
                           Outputs);
  Add.Code.insert(0, Code);
  return Add;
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

uint32_t bitsOf(float Number) {
  uint32_t Bits;
  memcpy(&Bits, &Number, sizeof Bits);
  return Bits;
}

/// The record of the probe between two labels. `Detail` is a counter's expected
/// runs, or a lookup's key.
std::string record(const std::string &Counter, uint32_t Detail, ProbeKind Kind,
                   unsigned Edge = 0, const std::string &Start = LABEL("start"),
                   const std::string &End = LABEL("end")) {
  unsigned Tag = Edge % GREENCC_MOST_EDGES << GREENCC_KIND_BITS |
                 static_cast<unsigned>(Kind);
  return ".long " + Start + "-.," + Counter + "-.," + std::to_string(Detail) +
         "\n.short " + End + "-" + Start + "," + std::to_string(Tag) + "\n";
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

/// `Records` starts with their section. `Base` constrains the first input.
Value *emit(Instruction *Before, const Snippet &Probe,
            const std::string &Records, ArrayRef<Value *> Inputs = {},
            StringRef Base = "") {
  std::string Text = LABEL("start") ":\n" + Probe.Code + LABEL("end") ":\n";
  Text += Probe.Sequel + ".pushsection " + Records + ".popsection";

  IRBuilder<> Builder(Before);
  Builder.SetCurrentDebugLocation(DebugLoc());
  SmallVector<Type *, 3> Outputs(Probe.Outputs, Builder.getInt64Ty());
  SmallVector<StringRef, 4> Operands(Probe.Outputs, "=&r");
  SmallVector<Type *, 3> InputTypes;
  for (Value *Input : Inputs) {
    Operands.push_back(InputTypes.empty() ? Base : "r");
    InputTypes.push_back(Input->getType());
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
  return Outputs.size() > 1 && Inputs.empty()
             ? Builder.CreateExtractValue(Call, 0)
             : Call;
}

/// How probes take the address of their counters. The back end copies a value
/// for each operand, and joins each copy to the original in time that grows
/// with all of its uses. A copy into a named register needs no joining.
std::string baseConstraint(const Function &F, Isa Target, size_t Sites) {
  constexpr size_t Huge = 2500;
  std::string Register = Target == Isa::X86_64 ? "r15" : "x28";
  StringRef Features = F.getFnAttribute("target-features").getValueAsString();
  return Sites < Huge || Features.contains("reserve-" + Register)
             ? "r"
             : "{" + Register + "}";
}

/// The results of a function's lookups, added in any order.
class Bases {
public:
  explicit Bases(Value *AtEntry) {
    Flow.Initialize(AtEntry->getType(), "");
    add(AtEntry);
  }

  void add(Value *Found) {
    auto *Lookup = cast<Instruction>(Found);
    BasicBlock *Block = Lookup->getParent();
    All.push_back(Lookup);
    Flow.AddAvailableValue(Block, latest(*Block->getTerminator()));
  }

  /// The one that holds before this instruction.
  Value *at(Instruction *Before) {
    if (All.size() == 1)
      return All[0];
    Instruction *Own = latest(*Before);
    return Own ? Own : Flow.GetValueInMiddleOfBlock(Before->getParent());
  }

private:
  /// Within the instruction's block.
  Instruction *latest(const Instruction &Before) const {
    Instruction *Latest = nullptr;
    for (Instruction *Lookup : All)
      if (Lookup->getParent() == Before.getParent() &&
          Lookup->comesBefore(&Before) &&
          (!Latest || Latest->comesBefore(Lookup)))
        Latest = Lookup;
    return Latest;
  }

  SmallVector<Instruction *, 4> All;
  SSAUpdater Flow;
};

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

void ProbeWriter::instrument(Function &F, const Placement &Chosen) {
  ArrayRef<CounterSite> Sites = Chosen.Sites;
  std::string HooksLabel = ".L" + hooks()->getName().str();
  GlobalVariable *Counters =
      createWords(Sites.size(), GREENCC_TEXT(GREENCC_COUNTERS_SECTION));
  Counters->setComdat(F.getComdat());
  std::string Label = ".L" + Counters->getName().str();
  Labels Names{Label, Label + "_records", HooksLabel};
  std::string Section = recordsSection(F, Used.size(), FunctionSections);
  bool X86 = Target == Isa::X86_64;
  std::string Operand = baseConstraint(F, Target, Sites.size());

  // A library's lookup is too long to repeat, and AArch64 saves pairs anyway.
  std::vector<Instruction *> Again;
  if (X86 && UsesTls)
    Again = repeatedLookups(F, Chosen);
  Bases Base(
      emit(Sites[0].Before,
           X86 ? lookupX86(Names, UsesTls) : lookupAArch64(Names, UsesTls),
           Section + "\n.p2align 2\n" + Names.Records + ":\n" +
               record(Label, Chosen.Key, ProbeKind::Upkeep) +
               record(Label, bitsOf(1), ProbeKind::Entry, 0, LABEL("end"),
                      LABEL("entered"))));
  for (Instruction *Before : Again)
    Base.add(
        emit(Before, lookupX86(Names, UsesTls, false),
             Section + "\n" + record(Label, Chosen.Key, ProbeKind::Upkeep)));
  for (size_t Index = 1; Index < Sites.size(); ++Index) {
    const CounterSite &Site = Sites[Index];
    size_t Offset = Index * sizeof(uint64_t);
    auto Record = [&](ProbeKind Kind) {
      return Section + "\n" +
             record(Label + "+" + std::to_string(Offset), bitsOf(Site.Expected),
                    Kind, Site.Edge);
    };
    if (Site.Exits.empty())
      emit(Site.Before, (X86 ? incrementX86 : incrementAArch64)(Offset),
           Record(ProbeKind::Counter), Base.at(Site.Before), Operand);
    else // this only shows a reader which block the counter is for
      emit(Site.Before, {"", "", 0, ""}, Record(ProbeKind::Counter));
    for (const LoopExit &Exit : Site.Exits) {
      Formula Rounds(Exit.Rounds);
      SmallVector<Value *, 3> Inputs{Base.at(Exit.Before), Rounds.Upper};
      if (Rounds.Lower)
        Inputs.push_back(Rounds.Lower);
      emit(Exit.Before, (X86 ? addRoundsX86 : addRoundsAArch64)(Offset, Rounds),
           Record(ProbeKind::Upkeep), Inputs, Operand);
    }
  }
}

void ProbeWriter::finish() { appendToCompilerUsed(M, Used); }

} // namespace greencc
