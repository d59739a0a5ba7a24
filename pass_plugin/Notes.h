// Notes for the readers of binaries: strings in sections that are not loaded.

#ifndef GREENCC_NOTES_H
#define GREENCC_NOTES_H

#include "runtime/abi.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Path.h"

// Follows the name of a section whose equal strings the linker merges.
#define MERGED ",\"MS\",@progbits,1"

namespace greencc {

inline std::string escaped(llvm::StringRef Note) {
  std::string Text;
  for (char Byte : Note)
    Text += llvm::isAlnum(Byte) ? std::string(1, Byte)
                                : std::string{'\\', char('0' + (Byte >> 6 & 3)),
                                              char('0' + (Byte >> 3 & 7)),
                                              char('0' + (Byte & 7))};
  return Text;
}

/// Each note is one line of the module's assembly.
inline void addNote(llvm::Module &M, llvm::StringRef Section,
                    llvm::StringRef Note) {
  if (llvm::Triple(M.getTargetTriple()).isOSBinFormatELF())
    M.appendModuleInlineAsm(".pushsection " + Section.str() + ";.asciz \"" +
                            escaped(Note) + "\";.popsection");
}

inline void noteSkipped(llvm::Module &M, llvm::StringRef Reason) {
  addNote(M, GREENCC_SKIPPED_SECTION,
          M.getSourceFileName() + '\0' + Reason.str());
}

/// Takes back the notes that give this reason.
inline void forgetSkipped(llvm::Module &M, llvm::StringRef Reason) {
  std::string Ending = escaped('\0' + Reason.str()) + "\";.popsection", Kept;
  llvm::SmallVector<llvm::StringRef, 8> Lines;
  llvm::StringRef(M.getModuleInlineAsm()).split(Lines, '\n', -1, false);
  for (llvm::StringRef Line : Lines)
    if (Line.take_back(Ending.size()) != Ending)
      Kept += Line.str() + "\n";
  M.setModuleInlineAsm(Kept);
}

/// Line tables that greencc added name no folder. The checksum of each file
/// lets a reader tell which folder it is in.
inline void noteSources(llvm::Module &M) {
  llvm::SetVector<const llvm::DIFile *> Files;
  for (const llvm::Function &F : M)
    for (const llvm::Instruction &I : llvm::instructions(F))
      for (const llvm::DILocation *At = I.getDebugLoc(); At;
           At = At->getInlinedAt())
        if (At->getFile())
          Files.insert(At->getFile());
  for (const llvm::DIFile *File : Files)
    if (auto Checksum = File->getChecksum())
      if (llvm::sys::path::is_relative(File->getFilename()) &&
          llvm::sys::path::is_relative(File->getDirectory()))
        addNote(M, GREENCC_SOURCES_SECTION MERGED,
                (Checksum->Value + " ./" + File->getDirectory() + "/" +
                 File->getFilename())
                    .str());
}

} // namespace greencc

#endif
