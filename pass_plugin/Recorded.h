// The counts of an earlier run, by which counters can be placed.
// docs/how-it-works/counters.md describes the file.

#ifndef GREENCC_RECORDED_H
#define GREENCC_RECORDED_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/MemoryBuffer.h"

#include <unordered_map>
#include <vector>

namespace greencc {

/// An edge of a flow graph, between numbered nodes.
struct Arc {
  unsigned From, To;
};

class RecordedRun {
public:
  /// A file that cannot be read has no counts. The driver reports that.
  explicit RecordedRun(llvm::StringRef Path);

  /// How often each arc of a function was taken, by conservation of flow from
  /// those that had counters. Empty if the run has no such function.
  std::vector<double> flows(uint32_t Key, llvm::ArrayRef<Arc> Arcs) const;

private:
  std::unique_ptr<llvm::MemoryBuffer> File;
  std::unordered_map<uint32_t, llvm::StringRef> Rows;
};

} // namespace greencc

#endif
