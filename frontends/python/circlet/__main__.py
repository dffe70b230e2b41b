"""The `circlet` command, which is the compiled program inside this package."""

import os
import sys

from circlet._gate import PROGRAM


def main() -> None:
    os.execv(PROGRAM, ["circlet", *sys.argv[1:]])


if __name__ == "__main__":
    main()
