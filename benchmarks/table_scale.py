"""Time and peak memory of one lookup, in tables of 5 MB and 50 MB, each in a process of its own.

python -m benchmarks.table_scale
"""

import subprocess
import sys
import tempfile
from pathlib import Path

LAYOUTS = {
    "JSON": ("{\n", '  "{}": "{}",\n', '  "last": "found"\n}\n'),
    "CSV": ("key,value\n", "{},{}\n", "last,found\n"),
    "YAML": ("top:\n", "  {}: {}\n", "  last: found\n"),
    "TOML": ("[top]\n", '{} = "{}"\n', 'last = "found"\n'),
    "Markdown": ("| key | value |\n|---|---|\n", "| {} | {} |\n", "| last | found |\n"),
}
MEASURE = """
import resource, sys, time
from doxa import lookup
text = open(sys.argv[1]).read()
start = time.process_time()
assert lookup(text, "last") == ["found"]
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def measure(layout: tuple[str, str, str], megabytes: int) -> tuple[float, float]:
    head, row, tail = layout
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        with path.open("w") as file:
            file.write(head)
            rows = megabytes * 1_000_000 // len(row.format("k" * 16, "v" * 32))
            file.writelines(row.format(f"k{n:015x}", f"{n * 2654435761:032x}") for n in range(rows))
            file.write(tail)
        seconds, peak = subprocess.check_output([sys.executable, "-c", MEASURE, path], text=True).split()
    return float(seconds), float(peak)


if __name__ == "__main__":
    print("| Format | 5 MB | 50 MB | Time ratio | Memory ratio |\n|---|---|---|---|---|")
    for name, layout in LAYOUTS.items():
        (t1, m1), (t2, m2) = measure(layout, 5), measure(layout, 50)
        print(f"| {name} | {t1:.2f} s, {m1:.0f} MB | {t2:.1f} s, {m2:.0f} MB | {t2 / t1:.1f} | {m2 / m1:.1f} |")
