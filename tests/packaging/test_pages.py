"""Man pages and completion agree with --help, and work in groff, bash and zsh."""

from help_names import commands_in, options_in
from installed import Installed

BASH = """
set +e
source /usr/share/bash-completion/bash_completion
for file in "$PREFIX"/share/bash-completion/completions/*; do source "$file"; done
COMP_LINE=$LINE COMP_POINT=${#LINE}
read -ra COMP_WORDS <<<"$LINE"
[[ $LINE != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_tidemark
echo "${COMPREPLY[@]}"
"""

# Types each line and a tab into an interactive zsh, and then has it save what the line became.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell 'fpath=($PREFIX/share/zsh/site-functions $fpath); autoload compinit; compinit -uD'
zpty -w shell 'save() { print -r -- $BUFFER >>typed; BUFFER= }; zle -N save; bindkey -e "^T" save'
zpty -w shell 'print is-$((6 * 7))'
zpty -r shell seen '*is-42*'
for line in "${(@f)TYPED}"; do zpty -wn shell "$line"$'\t\x14'; done
zpty -w shell exit
zpty -r shell >/dev/null
cat typed
"""

COMPLETED = {
    "tidemark rep": "report",
    "tidemark run --sam": "--sample",
    "tidemark run -o cap": "capture.tide",
    "tidemark run -o x -- update-mime-d": "update-mime-database",
    "tidemark report cap": "capture.tide",
    "tidemark report x --group-by ow": "owner",
    "tidemark export x --format pp": "pprof",
    "tidemark export x --by pe": "peak",
    "tidemark view --theme da": "dark",
    "tidemark view cap": "capture.tide",
}


class Pages(Installed):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.folder / "capture.tide").touch()
        names = ["", *commands_in(cls.shell("tidemark --help"))]
        cls.helps = {name: cls.shell(f"tidemark {name} --help") for name in names}

    def test_versions_agree(self):
        version = self.shell("pkg-config --modversion tidemark").strip()
        for program in "tidemark", "tidemark-viewer":
            self.assertEqual(self.shell(f"{program} --version"), f"{program} {version}\n")
        self.shell(f"""grep -Fx 'version = "{version}"' "$SOURCE/python/pyproject.toml" """)

    def test_each_command_has_examples_and_a_page_with_every_option(self):
        self.assertLessEqual({"run", "report", "view"}, set(self.helps))
        for name, text in self.helps.items():
            title = {"": "tidemark", "view": "tidemark-viewer"}.get(name, f"tidemark-{name}")
            with self.subTest(title):
                page = self.shell(
                    f'zcat "$PREFIX/share/man/man1/{title}.1.gz" |'
                    " groff -man -ww -Tascii -P-cbou -rLL=200n 2>&1"
                )
                self.assertNotIn("warning:", page)
                for option in options_in(text):
                    self.assertRegex(page, rf"(?m)^ +(-\w, )?{option}\b")
                for example in text.split("Examples:\n")[1].strip().splitlines():
                    self.assertIn(example.strip(), page)

    def test_bash_offers_every_option(self):
        for name, text in self.helps.items():
            offered = self.shell(BASH, LINE=f"tidemark {name} --").split()
            self.assertEqual(set(offered), options_in(text), name)

    def test_bash_completes(self):
        for line, word in COMPLETED.items():
            self.assertEqual(set(self.shell(BASH, LINE=line).split()), {word}, line)

    def test_zsh_completes(self):
        typed = self.shell('zsh -fc "$SCRIPT"', SCRIPT=ZSH, TYPED="\n".join(COMPLETED))
        words = [line.split()[-1].rstrip("=") for line in typed.splitlines()]
        self.assertEqual(words, list(COMPLETED.values()))
