/* Included only in the output that ccache hashes, so that it holds greencc's
 * settings. The word __TIME__ here turns off ccache's direct mode, which would
 * answer without running greencc, and so without seeing those. */

#define __GREENCC_QUOTE(words) #words
#define __GREENCC_PRAGMA(words) _Pragma(__GREENCC_QUOTE(greencc words))
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunknown-pragmas"
__GREENCC_PRAGMA(__GREENCC_SETTINGS__)
#pragma clang diagnostic pop
