"""help_pages PROGRAM FOLDER: writes man pages and shell completion from a program's --help."""

import gzip
import shutil
import sys
from pathlib import Path

import help_text
import man
import shells


def main(path: Path, folder: Path) -> None:
    program = help_text.read(path)
    version = help_text.output_of(path, "--version").strip()
    files = {
        f"bash-completion/completions/{program.name}": shells.bash(program).encode(),
        f"zsh/_{program.name}": shells.zsh(program).encode(),
    }
    for command in [program, *program.commands]:
        page = man.page(command, program, version).encode()
        files[f"man/man1/{man.title(command)}.1.gz"] = gzip.compress(page, mtime=0)
    shutil.rmtree(folder, ignore_errors=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


main(*map(Path, sys.argv[1:]))
