"""The instructions of the PTX ISA, by what they use."""

KNOWN_VERSION = (9, 0)


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


ARITHMETIC = _set("""
    abs add addc and bfe bfi bfind bmsk brev clz cnot copysign cos cvt div dp2a dp4a ex2 fma fns
    lg2 lop3 mad mad24 madc max min mul mul24 neg not or popc prmt rcp redux rem rsqrt sad selp set
    setp shf shl shr sin slct sqrt sub subc szext tanh testp xor
    vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2
    vmin4 vset vset2 vset4 vshl vshr vsub vsub2 vsub4
""")
TENSOR = _set("mma tcgen05 wgmma wmma")
ADDRESSED = _set("atom ld ldu red st")
"""These use whichever state space they name."""
GLOBAL = _set("multimem prefetch prefetchu suld sured sust tex tld4")
SHARED = _set("ldmatrix stmatrix")
_OTHER = _set("""
    activemask alloca applypriority bar barrier bra brkpt brx call clusterlaunchcontrol cp
    createpolicy cvta discard elect exit fence getctarank griddepcontrol isspacep istypep mapa
    match mbarrier membar mov movmatrix nanosleep pmevent ret setmaxnreg shfl stackrestore
    stacksave suq tensormap trap txq vote
""")
KNOWN = ARITHMETIC | TENSOR | ADDRESSED | GLOBAL | SHARED | _OTHER
