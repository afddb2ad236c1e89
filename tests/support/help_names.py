"""The names that a --help lists."""

import re


def commands_in(text):
    return re.findall(r"(?m)^  (\w+)", text.split("Commands:\n")[1].split("\n\n")[0])


def options_in(text):
    return set(re.findall(r"(?m)^  (?:-\w, ?)?(--[a-z-]+)", text))
