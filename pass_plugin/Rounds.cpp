#include "Rounds.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace greencc {
namespace {

/// How many operations may lie between a variable and an address made from it.
constexpr unsigned AddressDepth = 5;

bool endsSoon(const Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  if (I.isVolatile() || I.isAtomic() || isa<IndirectBrInst>(I))
    return false;
  if (!Call)
    return true;
  const Function *Callee = Call->getCalledFunction();
  return isa<CallInst>(Call) && Callee && Callee->isDeclaration() &&
         Call->willReturn() && Call->doesNotThrow() &&
         (Callee->isIntrinsic() || Call->onlyReadsMemory());
}

/// Whether something is loaded or stored at an address that moves with `V`.
bool makesAddress(const Value *V, const Loop &Body, unsigned Depth = 0) {
  return any_of(V->users(), [&](const User *U) {
    auto *I = cast<Instruction>(U);
    if (!Body.contains(I))
      return false;
    bool Moves = isa<GetElementPtrInst>(I) || isa<ZExtInst>(I) ||
                 isa<SExtInst>(I) || isa<BitCastInst>(I) ||
                 isa<OverflowingBinaryOperator>(I);
    return getLoadStorePointerOperand(I) == V ||
           (Moves && Depth < AddressDepth && makesAddress(I, Body, Depth + 1));
  });
}

/// The one value that a variable gets from inside the loop, or from outside.
Value *incoming(const PHINode &Phi, const Loop &Body, bool FromInside) {
  Value *Found = nullptr;
  for (const Use &Way : Phi.incoming_values())
    if (Body.contains(Phi.getIncomingBlock(Way)) == FromInside) {
      if (Found && Found != Way)
        return nullptr;
      Found = Way;
    }
  return Found;
}

/// What `Next` adds to `Phi`. Zero if that is not a constant, or may wrap.
int64_t stepOf(const PHINode &Phi, const Instruction &Next) {
  const DataLayout &Layout = Phi.getModule()->getDataLayout();
  const APInt *Added;
  if (Phi.getType()->isPointerTy() &&
      !Phi.getType()->getPointerAddressSpace()) {
    APInt Offset(64, 0);
    return Next.stripAndAccumulateConstantOffsets(Layout, Offset, true) == &Phi
               ? Offset.getSExtValue()
               : 0;
  }
  bool Fits =
      Phi.getType()->isIntegerTy(64)
          ? match(&Next, m_Add(m_Specific(&Phi), m_APInt(Added)))
          : Phi.getType()->isIntegerTy(32) &&
                (match(&Next, m_NSWAdd(m_Specific(&Phi), m_APInt(Added))) ||
                 match(&Next, m_NUWAdd(m_Specific(&Phi), m_APInt(Added))));
  return Fits ? Added->getSExtValue() : 0;
}

/// A variable that is needed after the loop, or that ends it, is in a register
/// anyway, and a constant start needs none.
unsigned merit(const Stepper &Variable, const Loop &Body) {
  auto IsUsed = [&](auto How) {
    return any_of(Variable.Current->users(), How) ||
           any_of(Variable.Next->users(), How);
  };
  bool Outlives = IsUsed(
      [&](const User *U) { return !Body.contains(cast<Instruction>(U)); });
  bool Compared = IsUsed([](const User *U) { return isa<ICmpInst>(U); });
  return 1 + 4 * Outlives + 2 * Compared + isa<ConstantInt>(Variable.Start);
}

} // namespace

Distance Stepper::leaving(const BasicBlock &Exiting,
                          const DominatorTree &Tree) const {
  bool HasStepped = Tree.dominates(Next->getParent(), &Exiting);
  return {Start, HasStepped ? Next : cast<Instruction>(Current), Step,
          !HasStepped};
}

std::optional<Stepper> findStepper(const Loop &Body) {
  if (!Body.isInnermost() || Body.getHeader()->isEHPad() ||
      !all_of(Body.blocks(),
              [](const BasicBlock *Block) { return all_of(*Block, endsSoon); }))
    return std::nullopt;
  std::optional<Stepper> Best;
  bool Walks = false;
  for (PHINode &Phi : Body.getHeader()->phis()) {
    Value *Start = incoming(Phi, Body, false);
    auto *Next = dyn_cast_or_null<Instruction>(incoming(Phi, Body, true));
    int64_t Step = Next ? stepOf(Phi, *Next) : 0;
    Walks = Walks || (Step && makesAddress(&Phi, Body));
    if (!Step || !Start || !isPowerOf2_64(Step < 0 ? -uint64_t(Step) : Step) ||
        !isInt<11>(Step) || isa<UndefValue>(Start))
      continue;
    Stepper Variable{&Phi, Start, Next, Step};
    if (!Best || merit(Variable, Body) > merit(*Best, Body))
      Best = Variable;
  }
  return Walks ? Best : std::nullopt;
}

} // namespace greencc
