"""How well `requirements` foresees what the rewrite that it suggests leaves on the host.

`python -m tests.accelerators.outlooks TARGET` prints each miss, and then the figures.
"""

import sys
from collections import Counter

import numpy as np

import tflite_types as tt
from tests import judges
from tests.accelerators import corpus

MODES = ("int8-per-axis", "int16", "dynamic-range", "float16")
_CONVERSIONS = {"QUANTIZE", "DEQUANTIZE"}


def kinds_on_host(placement):
    return {group.operator for group in placement.on_host} - _CONVERSIONS


def foreseen_and_real(model, mode, target):
    """Both placements. None if no rewrite leads to the mode."""
    found = tt.requirements(tt.load(model), mode, target=target)
    if found.placement is None:
        return None
    data = [[np.asarray(x)[None] for x in judges.random_inputs(model, seed)] for seed in range(2)]
    options = tt.Options(
        **{
            "int8-per-axis": {"activations": "int8", "calibration": data},
            "int16": {"activations": "int16", "calibration": data},
            "dynamic-range": {"weights": "int8"},
            "float16": {"weights": "float16"},
        }[mode],
        fix="--fix" in str(found.rewrite_options),
    )
    return found.placement, tt.rewrite(
        tt.load(model), *options.passes(), target=target, verify=False
    )[1].placement


def main(target, modes):
    tally = Counter()
    for path in corpus.CASES:
        for mode in modes if path.parent.name == "converted" and "." not in path.stem else ():
            try:
                pair = foreseen_and_real(path.read_bytes(), mode, target)
            except tt.Error:
                tally["refused"] += 1
                continue
            if pair:
                foreseen, real = map(kinds_on_host, pair)
                tally["rewrites"] += 1
                tally["same kinds on the host"] += foreseen == real
                tally["same partitions"] += pair[0].partitions == pair[1].partitions
                if foreseen != real:
                    print(path.stem, mode, "not", foreseen - real, "but", real - foreseen)
    print(dict(tally))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:] or MODES)
