"""Completion for bash and zsh."""

import re
from shlex import quote

from help_text import DELEGATES, Command, Option

FILE_VALUES = {"FILE", "OUT", "PNG"}


def _function(words: list[str]) -> str:
    return "_" + "_".join(words).replace("-", "_")


def _bash_offer(words: list[str]) -> str:
    return f'COMPREPLY=($(compgen -W {quote(" ".join(words))} -- "$cur"))'


def _bash_value(option: Option) -> str:
    if option.value in FILE_VALUES:
        return "_filedir"
    if option.value == "DIR":
        return "_filedir -d"
    return _bash_offer(option.choices) if option.choices else ":"


def _bash_arguments(command: Command) -> str:
    if command.summaries:
        return _bash_offer(list(command.summaries))
    return "_filedir" if re.search("FILE|CMD", command.usage) else ":"


def _bash_function(command: Command) -> list[str]:
    lines = [
        f"{_function(command.words)}() {{",
        "    local cur prev words cword split i",
        "    _init_completion -s || return",
    ]
    if command.summaries:
        lines.append("    ((cword > 1)) && case ${words[1]} in")
        lines += [f"        {c.name}) {_function(c.words)}; return ;;" for c in command.commands]
        lines += [
            f"        {name}) COMP_WORDS[1]={program} COMP_LINE=${{COMP_LINE/ {name}/ {program}}}\n"
            f"            ((COMP_POINT += {len(program) - len(name)}))\n"
            "            _command_offset 1; return ;;"
            for name, program in DELEGATES.items()
        ]
        lines += ["        *) return ;;", "    esac"]
    if "CMD" in command.usage:
        lines += [
            "    for ((i = 1; i < COMP_CWORD; i++)); do",
            "        [[ ${COMP_WORDS[i]} != -- ]] || { _command_offset $((i + 1)); return; }",
            "    done",
        ]
    valued = [option for option in command.options if option.value]
    names = [name for option in command.options for name in option.names]
    return [
        *lines,
        "    case $prev in",
        *(f"        {'|'.join(o.names)}) {_bash_value(o)}; return ;;" for o in valued),
        "    esac",
        f"    if [[ $cur == -* ]]; then {_bash_offer(names)}; else {_bash_arguments(command)}; fi",
        "}",
    ]


def bash(program: Command) -> str:
    lines = [line for command in [*program.commands, program] for line in _bash_function(command)]
    return "\n".join([*lines, f"complete -F {_function(program.words)} {program.name}\n"])


def _zsh_text(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", text)


def _zsh_option(option: Option, name: str) -> str:
    if not option.value:
        return f"{name}[{_zsh_text(option.text)}]"
    actions = dict.fromkeys(FILE_VALUES, "_files") | {"DIR": "_files -/"}
    action = actions.get(option.value, f"({' '.join(option.choices)})" if option.choices else " ")
    joint = "=" if name.startswith("--") else "+"
    return f"*{name}{joint}[{_zsh_text(option.text)}]:{_zsh_text(option.value)}:{action}"


def _zsh_function(command: Command) -> list[str]:
    specs = [_zsh_option(option, name) for option in command.options for name in option.names]
    if command.summaries:
        listed = " ".join(f'{name}\\:"{text}"' for name, text in command.summaries.items())
        specs += [f"1:command:(({listed}))", "*::argument:->command"]
    elif "CMD" in command.usage:
        specs.append("(-)*:::program:_normal")
    elif "FILE" in command.usage:
        specs.append("*:file:_files")
    lines = [
        f"{_function(command.words)}() {{",
        "    local context state state_descr line; local -A opt_args",
        " \\\n        ".join(["    _arguments -S", *map(quote, specs)]) + " && return",
    ]
    if command.summaries:
        lines.append("    [[ $state == command ]] && case $words[1] in")
        lines += [f"        {c.name}) {_function(c.words)} ;;" for c in command.commands]
        lines += [f"        {name}) words[1]={to}; _normal ;;" for name, to in DELEGATES.items()]
        lines.append("    esac")
    return [*lines, "}"]


def zsh(program: Command) -> str:
    lines = [line for command in [*program.commands, program] for line in _zsh_function(command)]
    return "\n".join([f"#compdef {program.name}", *lines, f'{_function(program.words)} "$@"\n'])
