"""The `ps-node` command, which runs the bundled jar."""

import os
import subprocess
import sys

from psnode._errors import Error
from psnode._local import find_jar, find_java


def main() -> int:
    try:
        command = [find_java(), "-jar", str(find_jar()), *sys.argv[1:]]
    except Error as error:
        print(f"ps-node: {error}", file=sys.stderr)
        return 2  # tells a supervisor that starting again will not help
    if sys.platform == "win32":  # its exec would return to the shell while Java runs on
        return subprocess.call(command)
    # Java replaces this process, so that it gets SIGTERM and can hand its shards over.
    os.execv(command[0], command)


if __name__ == "__main__":
    sys.exit(main())
