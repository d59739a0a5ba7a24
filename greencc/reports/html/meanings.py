"""What the page's badges mean, and the names in brackets that are no function of the program's."""

BADGES = {
    "measured": "Read from an energy meter.",
    "modelled": "Computed by a power model from what the program used. No meter was read.",
    "estimated": "Derived from a total by a rule, and not read from a meter.",
    "apportioned": "A share of the total, by where the samples and counts fell.",
}

NAMES = {
    "[unknown callers]": "Stands above stacks that could not be followed to their start, "
    "and above functions that were counted but never sampled.",
    "[frames left out]": "Stands for the middle of a stack that came after the call tree was full.",
    "[kernel]": "Time in the kernel, such as system calls and page faults.",
    "[unknown]": "Code with no symbol, or time that escaped sampling.",
    "[unplaced]": "Energy in this part of the run that the timeline gives to no function: "
    "what counts placed, and the cheapest code of a crowded span.",
    "[plt]": "The stubs through which a program calls shared libraries.",
    "[vdso]": "The kernel's fast clock calls.",
    "[no line of yours]": "Energy with none of your lines on its stack, such as start-up.",
    "[not sampled]": "CPU time that no sample stands for.",
    "[outside]": "What ran in no marked region.",
}
