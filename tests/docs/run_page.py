"""run_page.py PAGE: runs the "$ " lines of the page's console blocks in one shell, in the working folder.

A command must exit with 0, unless its line ends in a comment such as "# exits 1". The lines shown under it must come
in its output, in that order. Others may come between them, runs of spaces count as one, and "..." stands for any text.
"""

import re
import subprocess
import sys
from pathlib import Path

END = "the command ended with "


def examples(page):
    for block in re.findall(r"^```console\n(.*?)^```", page, flags=re.M | re.S):
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, flags=re.M):
            yield command, shown.splitlines()


def first_missing(shown, output):
    lines = (" ".join(line.split()) for line in output.splitlines())
    for wanted in (" ".join(line.split()) for line in shown):
        pattern = ".*".join(re.escape(part.strip()) for part in wanted.split("..."))
        if wanted not in ("", "...") and not any(re.fullmatch(pattern, line) for line in lines):
            return wanted
    return None


def faults(page):
    found = list(examples(page))
    script = "".join(f"{command}\necho {END}$?\n" for command, _ in found)
    run = subprocess.run(
        ["bash", "-c", script], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    results = re.findall(rf"(.*?){END}(\d+)\n", run.stdout.decode(errors="replace"), flags=re.S)
    for (command, shown), (output, status) in zip(found, results, strict=True):
        wanted = re.search(r"# exits (\d+)$", command)
        if status != (wanted[1] if wanted else "0"):
            yield f"{output}$ {command}\nexited with {status}"
        elif missing := first_missing(shown, output):
            yield f"{output}$ {command}\ndid not print: {missing}"


sys.exit("\n\n".join(faults(Path(sys.argv[1]).read_text())) or 0)
