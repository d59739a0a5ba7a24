"""The table of clang's options: what each means for the chain.

In a spelling, a final `*` matches any ending. A final `:` takes a value, either joined or as the
next word. A final `_` takes the next word. An exact spelling wins over a pattern, and a longer
pattern over a shorter one. What matches nothing has the role FUSED.
"""

# Roles that the chain reproduces exactly.
COMPILE = "compile"  # for the compiler only; all of its effect is in the bitcode
COMMON = "common"  # the same, but a link may need it too
BACKEND = "backend"  # `llc` or the assembler has to be told as well
LINK = "link"  # for the linker only
STRUCTURE = "structure"  # says what is compiled, and where to

# Roles that rule it out.
FUSED = "fused"  # needs clang's own back end
NO_OBJECT = "no object"  # clang answers a question, or stops before machine code


def _both(stems: str, prefix: str = "-f") -> str:
    return " ".join(f"{prefix}{stem} {prefix}no-{stem}" for stem in stems.split())


_LANGUAGE_FEATURES = """
    access-control aligned-allocation aligned-new asynchronous-unwind-tables blocks builtin char8_t
    common coroutines cxx-exceptions declspec delete-null-pointer-checks dollars-in-identifiers
    elide-constructors exceptions finite-loops gnu-keywords gnu89-inline ident inline
    inline-functions jump-tables lax-vector-conversions math-errno ms-extensions omit-frame-pointer
    operator-names optimize-sibling-calls permissive plt rtti semantic-interposition short-enums
    short-wchar signed-char sized-deallocation slp-vectorize stack-clash-protection stack-protector
    strict-aliasing strict-enums strict-overflow threadsafe-statics tree-vectorize unroll-loops
    unsigned-char unwind-tables use-cxa-atexit vectorize visibility-inlines-hidden wrapv
"""
_DIAGNOSTIC_FEATURES = "caret-diagnostics color-diagnostics show-column spell-checking"
_X86_EXTENSIONS = """
    adx aes avx* bmi bmi2 crc32 cx16 f16c fma gfni lzcnt mmx movbe pclmul popcnt rdrnd rdseed sha
    sse sse2 sse3 sse4 sse4.1 sse4.2 sse4a ssse3 vaes vpclmulqdq xsave
"""

ROWS = {
    COMPILE: """
        -D: -U: -I: -include: -imacros: -include-pch_ -isystem: -iquote: -idirafter: -iprefix:
        -iwithprefix: -iwithprefixbefore: -isysroot: -Wp,-D* -Wp,-U* -undef -nostdinc -nostdinc++
        -nostdlibinc -nobuiltininc -trigraphs -ansi -std=* --std=* -pedantic -pedantic-errors
        -MD -MMD -MP -MF: -MT: -MQ: -Wp,-MD,* -Wp,-MMD,*
    """,
    COMMON: f"""
        -W* -w -Qunused-arguments -pipe -pthread -stdlib=* --sysroot=* --sysroot_ -B:
        --gcc-toolchain=* --gcc-install-dir=* -no-canonical-prefixes
        {_both(_LANGUAGE_FEATURES)} {_both(_DIAGNOSTIC_FEATURES)} -fno-builtin-* -fhosted -fno-lto
        -fdiagnostics-* -fno-diagnostics-* -fansi-escape-codes -fmessage-length=* -ferror-limit=*
        -ftemplate-* -fconstexpr-* -fmacro-backtrace-limit=* -fbracket-depth=* -finput-charset=*
        -fexec-charset=* -ffile-prefix-map=* -fmacro-prefix-map=* -fdebug-prefix-map=*
        -fvisibility=* -ftls-model=* -fstack-protector-strong -fstack-protector-all
        -fstrict-flex-arrays=* -ftrivial-auto-var-init=* -fcf-protection -fcf-protection=*
        -ffp-contract=on -ffp-contract=off -fno-fast-math --param=ssp-buffer-size=*
        {_both("omit-leaf-frame-pointer red-zone", "-m")} {_both(_X86_EXTENSIONS, "-m")}
        -mbranch-protection=* -mfpmath=sse -mcmodel=small
    """,
    BACKEND: f"""
        -O -O0 -O1 -O2 -O3 -Os -Oz -Og -g -g0 -g1 -g2 -g3 -ggdb -ggdb0 -ggdb1 -ggdb2 -ggdb3
        -gline-tables-only -gmlt -gdwarf -gdwarf-4 -gdwarf-5 -target_ --target=* -m64 -static
        -march=* -mcpu=* -mtune=* {_both("pic PIC pie PIE addrsig function-sections data-sections")}
    """,
    LINK: """
        -l: -L: -Wl,* -Xlinker_ -z_ -u_ -e_ -T: -rpath_ -r -s -shared -pie -no-pie -static-pie
        -rdynamic -fuse-ld=* --ld-path=* -static-libgcc -shared-libgcc -static-libstdc++
        -rtlib=* --rtlib=* -unwindlib=* --unwindlib=* -nostdlib++
    """,
    STRUCTURE: "-c --compile -o: --output_ --output=* -x: --language_ --language=*",
    # Listed to override a pattern above, or so that a value is not taken for an input.
    FUSED: """
        -Wa,* -Wp,* -Wframe-larger-than* -Wstack-usage* -fdiagnostics-hotness-*
        -fdiagnostics-show-hotness -fdiagnostics-misexpect-* -object* -mllvm_ -Xclang_
        -Xassembler_ -Xpreprocessor_ -Xanalyzer_ -Xarch_device_ -Xarch_host_ -Xcuda-ptxas_
        -Xcuda-fatbinary_ -Xopenmp-target_ -MJ: -F: -A_ -G_ -b_ -arch_ -framework_ -iframework_
        -iwithsysroot_ -isystem-after_ -cxx-isystem_ -ivfsoverlay_ -imultilib_ -resource-dir_
        -dependency-file_ -dependency-dot_ -dumpdir_ -gcc-toolchain_ -working-directory_
        -serialize-diagnostics_ --serialize-diagnostics_ -fdebug-compilation-dir_ --config_
        --param_ --include_ --include-directory_ --define-macro_ --undefine-macro_ --std_
        --library-directory_ --for-linker_ --prefix_ --stdlib_
    """,
    NO_OBJECT: """
        -E -M -MM -S --preprocess --dependencies --user-dependencies --assemble -fsyntax-only
        -emit-llvm -emit-ast -emit-interface-stubs --precompile -fmodule-header* --analyze
        -extract-api -rewrite-objc -module-file-info -verify-pch -fdriver-only -### -v --verbose
        --version -help --help --help-hidden -print-* --print-* -dump* --autocomplete=* -ccc-print-*
        -mcpu=help -mtune=help -Wl,--version -Wl,--help -cc1 -cc1as --driver-mode=cl
        --driver-mode=cpp
    """,
}

# Code that may run with no thread-local storage, or that a later pass rewrites. Each row has the
# spellings that rule out probes, and those that allow them again.
NO_PROBES = (
    (("-fsanitize=dataflow", "-fmemory-profile"), ("-fno-sanitize=all", "-fno-memory-profile")),
    (("-ffreestanding",), ("-fhosted",)),
    (("-nostdlib", "-nodefaultlibs", "-nolibc", "-nostartfiles"), ()),
    (("-mcmodel=kernel", "-mcmodel=large", "-mcmodel=tiny"), ("-mcmodel=small", "-mcmodel=medium")),
    (("-fbasic-block-sections", "-fsplit-machine-functions"), ("-fno-split-machine-functions",)),
    (("-femulated-tls",), ("-fno-emulated-tls",)),
)


def _index() -> tuple[dict[str, tuple[str, int]], dict[str, str]]:
    exact, patterns = {}, {}
    for role, spellings in ROWS.items():
        for spelling in spellings.split():
            ending = spelling[-1]
            if ending in "*:":
                patterns[spelling[:-1]] = role
            if ending in "_:":
                exact[spelling[:-1]] = (role, 1)
            elif ending != "*":
                exact[spelling] = (role, 0)
    return exact, patterns


_EXACT, _PATTERNS = _index()
_LONGEST_PATTERN = max(map(len, _PATTERNS))


def look_up(word: str) -> tuple[str, str, int]:
    """The option's name without a joined value, its role, and how many further words it takes."""
    if word in _EXACT:
        return (word, *_EXACT[word])
    for length in range(min(len(word), _LONGEST_PATTERN), 1, -1):
        if word[:length] in _PATTERNS:
            return word[:length], _PATTERNS[word[:length]], 0
    return word, FUSED, 0
