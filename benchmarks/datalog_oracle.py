"""Hold the engine against clingo on many random programs: `python -m benchmarks.datalog_oracle [PROGRAMS]`."""

import sys

from tests.datalog.random_programs import check_program

if __name__ == "__main__":
    programs = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    compared = sum(check_program(seed) for seed in range(programs))
    print(f"{programs:,} programs, 12 changes each: all models equal clingo's ({compared:,} facts compared)")
