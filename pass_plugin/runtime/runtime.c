/* The part of the runtime that the plugin links into each object. It has only
 * local symbols, and nothing refers to it but its own constructor. With
 * USES_TLS it also serves the probes of code that is meant for an executable.
 * Without CORE_BYTES it holds the core as source, for a sanitizer to check. */

#include "core.h"

#define CODE __attribute__((section(".text.greencc"))) static
#if defined(__aarch64__)
#define CALLED_BY_POINTER __attribute__((target("branch-protection=bti")))
#else
#define CALLED_BY_POINTER
#endif

#ifdef CORE_BYTES
__attribute__((naked)) CODE word core(enum request request, void *given) {
  __asm__(".ascii \"" CORE_BYTES "\"");
}
#else
#include "core.c"
#endif

#define OPTIONAL __attribute__((weak, visibility("hidden")))
#define BOUND(side, section) __asm__(side GREENCC_TEXT(section)) OPTIONAL
extern word counters_start[] BOUND("__start_", GREENCC_COUNTERS_SECTION),
    counters_stop[] BOUND("__stop_", GREENCC_COUNTERS_SECTION);
extern struct greencc_hooks hooks_start[] BOUND("__start_",
                                                GREENCC_HOOKS_SECTION),
    hooks_stop[] BOUND("__stop_", GREENCC_HOOKS_SECTION);
void __cxa_finalize(void *) __attribute__((weak));
extern char **__environ __attribute__((weak));
int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *)
    __attribute__((weak));

#define VALUE(name, text) text,
static const struct texts texts = {EACH_TEXT(VALUE)};
/* Gigabytes of the program's own arrays may lie before .bss, out of the reach
 * of a relative address. */
__attribute__((section(".data.greencc"))) static void *kept_state;
#ifdef USES_TLS
__attribute__((used)) static __thread word GREENCC_NAME(offset) = NO_OFFSET;
#endif

static word tls_offset(void) {
  word offset = 0;
#ifdef USES_TLS
  /* The compiler would choose local-exec, which no shared library may hold. */
#define WORD GREENCC_TEXT(GREENCC_NAME(offset))
#if defined(__x86_64__)
  __asm__("movq " WORD "@gottpoff(%%rip), %0" : "=r"(offset));
#else
  __asm__("adrp %0, :gottprel:" WORD "\nldr %0, [%0, :gottprel_lo12:" WORD "]"
          : "=r"(offset));
#endif
#endif
  return offset;
}

__attribute__((used)) CODE word GREENCC_NAME(find)(void) {
  return core(FIND, kept_state);
}

/* Calls `find` with every register kept, and answers in the word that the
 * caller left free on its stack. */
__attribute__((naked)) CODE void look_up(void) {
#define ROUTINE GREENCC_TEXT(GREENCC_NAME(find))
#if defined(__x86_64__)
  __asm__("endbr64; push %rbp; mov %rsp, %rbp\n"
          "push %rax; push %rcx; push %rdx; push %rsi; push %rdi\n"
          "push %r8; push %r9; push %r10; push %r11\n"
          "and $-16, %rsp; call " ROUTINE "\n"
          "mov %rax, 16(%rbp); lea -72(%rbp), %rsp\n"
          "pop %r11; pop %r10; pop %r9; pop %r8\n"
          "pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax\n"
          "pop %rbp; ret");
#else
#define EACH_PAIR(op)                                                          \
  op " x0, x1, [sp]\n" op " x2, x3, [sp, 16]\n" op " x4, x5, [sp, 32]\n" op    \
     " x6, x7, [sp, 48]\n" op " x8, x9, [sp, 64]\n" op                         \
     " x10, x11, [sp, 80]\n" op " x12, x13, [sp, 96]\n" op                     \
     " x14, x15, [sp, 112]\n" op " x18, x30, [sp, 128]\n"
  __asm__("hint 34 // bti c\nsub sp, sp, 144\n" EACH_PAIR("stp"));
  __asm__("bl " ROUTINE "\nstr x0, [sp, 152]");
  __asm__(EACH_PAIR("ldp") "add sp, sp, 144\nret");
#endif
  /* These never run. Unless a hidden symbol is called, or is used by a second
   * object, GNU ld lists it among a library's dynamic symbols. */
#if defined(__x86_64__)
#define CALL(side, section) __asm__("call " side GREENCC_TEXT(section) "@PLT")
#else
#define CALL(side, section) __asm__("bl " side GREENCC_TEXT(section))
#endif
  CALL("__start_", GREENCC_COUNTERS_SECTION);
  CALL("__stop_", GREENCC_COUNTERS_SECTION);
  CALL("__start_", GREENCC_HOOKS_SECTION);
  CALL("__stop_", GREENCC_HOOKS_SECTION);
}

CALLED_BY_POINTER CODE void in_child(void) { core(AFTER_FORK, kept_state); }

/* The plugin makes this a constructor, and local. */
CALLED_BY_POINTER __attribute__((section(".text.greencc"))) void
GREENCC_NAME(start)(void) {
  struct module module;
  module.counters = counters_start;
  module.counters_end = counters_stop;
  module.hooks = hooks_start;
  module.hooks_end = hooks_stop;
  module.look_up = (word)look_up;
  module.tls_offset = tls_offset();
  module.environment = &__environ ? __environ : 0;
  module.texts = &texts;
  module.state = &kept_state;
  if (core(START, &module) && __register_atfork)
    __register_atfork(0, 0, in_child, &kept_state);
}

/* And this a destructor, so that no child calls a library that is gone. */
CALLED_BY_POINTER __attribute__((section(".text.greencc"))) void
GREENCC_NAME(stop)(void) {
  if (!kept_state)
    return;
  core(END, kept_state);
  if (__cxa_finalize)
    __cxa_finalize(&kept_state);
}
