import pytest

from greencc.models.microarchitecture import Cpu, detect_cpu


def x86(vendor, family, model, stepping=1, name="Some CPU", siblings=8, cores=4):
    return (
        f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
        f"model name\t: {name}\nstepping\t: {stepping}\nsiblings\t: {siblings}\n"
        f"cpu cores\t: {cores}\npower management:\n\n"
    )


def arm(implementer, part):
    return (
        f"processor\t: 0\nBogoMIPS\t: 50.00\nCPU implementer\t: {implementer}\n"
        f"CPU architecture: 8\nCPU variant\t: 0x3\nCPU part\t: {part}\nCPU revision\t: 1\n\n"
    )


@pytest.mark.parametrize(
    ("cpuinfo", "expected"),
    [
        (x86("GenuineIntel", 6, 63), "Haswell"),
        (x86("GenuineIntel", 6, 85, stepping=4), "Skylake"),
        (x86("GenuineIntel", 6, 85, stepping=7), "Cascade Lake"),
        (x86("GenuineIntel", 6, 85, stepping=11), "Cooper Lake"),
        (x86("GenuineIntel", 6, 85, stepping="unknown"), "Skylake"),
        (x86("GenuineIntel", 6, 158, stepping=9), "Kaby Lake"),
        (x86("GenuineIntel", 6, 158, stepping=13), "Coffee Lake"),
        (x86("GenuineIntel", 6, 143), "Sapphire Rapids"),
        (x86("GenuineIntel", 6, 154), "Alder Lake"),
        (x86("GenuineIntel", 6, 254), None),
        (x86("GenuineIntel", 15, 85, stepping=7), None),
        (x86("AuthenticAMD", 23, 8), "Zen"),
        (x86("AuthenticAMD", 23, 49), "Zen 2"),
        (x86("AuthenticAMD", 25, 1), "Zen 3"),
        (x86("AuthenticAMD", 25, 17), "Zen 4"),
        (x86("AuthenticAMD", 25, 33), "Zen 3"),
        (x86("AuthenticAMD", 25, 97), "Zen 4"),
        (x86("AuthenticAMD", 26, 68), "Zen 5"),
        (x86("CentaurHauls", 6, 15), None),
        (arm("0x41", "0xd0c"), "Neoverse N1"),
        (arm("0x41", "0xd4f"), "Neoverse V2"),
        (arm("0xc0", "0xac3"), "AmpereOne"),
        (arm("0x61", "0x023"), "Apple M1"),
        (arm("0x51", "0xd0c"), None),
    ],
)
def test_microarchitecture(cpuinfo, expected):
    assert detect_cpu(cpuinfo).microarchitecture == expected


def test_a_server_is_told_from_a_desktop_with_the_same_core():
    server = detect_cpu(x86("AuthenticAMD", 25, 1, name="AMD EPYC 7763  64-Core Processor "))
    assert server == Cpu("AMD EPYC 7763 64-Core Processor", "Zen 3", 2, server=True, vendor="amd")
    assert not detect_cpu(x86("AuthenticAMD", 25, 33, name="AMD Ryzen 9 5950X")).server
    assert detect_cpu(arm("0x41", "0xd40")).server
    assert not detect_cpu(arm("0x41", "0xd08")).server


@pytest.mark.parametrize(("siblings", "cores", "threads"), [(4, 4, 1), (20, 14, 2), (2, 0, 1)])
def test_threads_per_core(siblings, cores, threads):
    cpu = detect_cpu(x86("GenuineIntel", 6, 154, siblings=siblings, cores=cores))
    assert cpu.threads_per_core == threads


def test_the_first_of_mixed_cores_describes_the_machine():
    assert detect_cpu(arm("0x41", "0xd05") + arm("0x41", "0xd0b")).name == "Cortex-A55"


@pytest.mark.parametrize("cpuinfo", ["", "processor : 0\nisa : rv64imafdc\n", "model: x\n:::\n"])
def test_an_unrecognised_cpuinfo_is_an_unknown_cpu(cpuinfo):
    assert detect_cpu(cpuinfo) == Cpu("unknown CPU", None)


def test_this_machine_is_read_by_default():
    with open("/proc/cpuinfo") as file:
        assert detect_cpu() == detect_cpu(file.read())
