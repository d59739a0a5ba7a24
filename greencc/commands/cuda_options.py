"""The options that `cuda features` and `cuda predict` share."""

import click

from greencc.commands.options import PATH as PATH
from greencc.commands.options import format_option, options
from greencc.commands.output import output_option
from greencc.experiments.cuda.occupancy import MOST_THREAD_REGISTERS

analysis_options = options(
    click.argument("path", metavar="FILE", type=PATH),
    click.option("--grid", required=True, metavar="N", help="Blocks, like 4096 or 64,64."),
    click.option("--block", required=True, metavar="N", help="Threads a block, like 256 or 16,16."),
    click.option("--gpu", required=True, metavar="NAME", help="One that `cuda gpus` lists."),
    click.option(
        "--loops",
        multiple=True,
        metavar="N|LINE=N",
        help="Trips of the loops that the code leaves open, or of the one at a PTX line.",
    ),
    click.option("--kernel", metavar="NAME", help="Only kernels with this in their names."),
    click.option(
        "--registers",
        type=click.IntRange(1, MOST_THREAD_REGISTERS),
        metavar="N",
        help="Of a thread. Default: what ptxas says.",
    ),
    click.option(
        "--shared",
        type=click.IntRange(min=0),
        default=0,
        metavar="BYTES",
        help="Dynamic shared memory of a block.",
    ),
    click.option(
        "--compiler",
        type=click.Choice(["auto", "nvcc", "clang"]),
        default="auto",
        help="For CUDA source. Default: nvcc if it is there.",
    ),
    click.option("-X", "flags", multiple=True, metavar="FLAG", help="For the compiler: -X -DN=8."),
    format_option("text", "json", "csv"),
    output_option,
)
