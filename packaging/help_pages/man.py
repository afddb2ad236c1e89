"""A man page for each command."""

from help_text import DELEGATES, Command


def title(command: Command) -> str:
    return "-".join(command.words)


def _text(text: str) -> str:
    """As it was typed, even if it begins with a dot, and so that it can be pasted into a shell."""
    for plain, escaped in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        text = text.replace(plain, escaped)
    return "\n".join(r"\&" + line if line.startswith(".") else line for line in text.splitlines())


def _entry(name: str, text: str, value: str = "") -> str:
    return f".TP\n\\fB{_text(name)}\\fR \\fI{_text(value)}\\fR\n{_text(text)}"


def _related(command: Command, program: Command) -> list[str]:
    if command is not program:
        return [program.name]
    names = [DELEGATES.get(name, f"{program.name}-{name}") for name in program.summaries]
    return names or ["tidemark"]


def page(command: Command, program: Command, version: str) -> str:
    sections = {
        "NAME": [_text(f"{title(command)} - {command.summary}")],
        "SYNOPSIS": [_text(command.usage)],
        "DESCRIPTION": ["\n.PP\n".join(map(_text, command.paragraphs))],
        "COMMANDS": [_entry(*row) for row in command.summaries.items()],
        "ARGUMENTS": [_entry(*row) for row in command.arguments.items()],
        "OPTIONS": [_entry(", ".join(o.names), o.text, o.value) for o in command.options],
        "EXAMPLES": [".EX", *map(_text, command.examples), ".EE"],
        "SEE ALSO": [
            ",\n".join(f".BR {_text(name)} (1)" for name in _related(command, program)),
            ".PP\nThe manual is in share/doc/tidemark/manual under the prefix, such as /usr.",
        ],
    }
    lines = [
        f'.TH {_text(title(command).upper())} 1 "" "{version}" "Tidemark Manual"',
        ".nh",
        ".ad l",
    ]
    for heading, body in sections.items():
        lines += [f".SH {heading}", *body] if body else []
    return "\n".join(lines) + "\n"
