"""Work for CPython: parsing, compiling, copying, serialising, matching and sorting."""

import argparse
import ast
import copy
import json
import re
from collections import Counter
from pathlib import Path

source = Path(argparse.__file__).read_text()
for _ in range(3):
    tree = copy.deepcopy(ast.parse(source))
    compile(ast.unparse(tree), "argparse", "exec")
    words = Counter(re.findall(r"\w+", ast.dump(tree)))
    rows = [{"word": word, "count": count} for word, count in words.items()] * 10
    sorted(json.loads(json.dumps(rows, indent=1)), key=lambda row: (row["count"], row["word"]))
