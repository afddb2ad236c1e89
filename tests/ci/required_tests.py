"""Fails if the tests that need PyTorch or the CUDA toolkit were skipped, or were never built.

It reads the JUnit files that ctest writes. It also lists the other skips, which it allows.
"""

import collections
import re
import sys
from collections.abc import Iterator
from xml.etree import ElementTree

# Each of these matches the name of a test that exists, and passes, only with what it needs.
REQUIRED = {
    "PyTorch": r"^python\.test_torch\.",
    "the CUDA hook": r"^Cuda\w*\.",
    "the NVTX hook": r"Nvtx\w*\.",
    "the GPU checks": r"^gpu\.",
}
# GoogleTest puts the reason on the line after "Skipped", and unittest puts it in quotes.
REASON = r"""(?m)\bSkipped\n(.*)|\bskipped ['"](.*)['"]$"""
FOR_WANT_OF_A_PACKAGE = r"(?i)torch|cuda|cupti|nvtx"
# These may name PyTorch or CUDA, but no package would let the test run.
BEYOND_CI = r"\bGPU\b|\bsamples\b|\bsanitiz"


def tests_in(paths: list[str]) -> Iterator[ElementTree.Element]:
    for path in paths:
        yield from ElementTree.parse(path).iter("testcase")


def reasons_to_skip(test: ElementTree.Element) -> set[str]:
    reasons = {"".join(found) for found in re.findall(REASON, test.findtext("system-out", ""))}
    return reasons or {f"{test.get('name')} gives no reason"}


def main(paths: list[str]) -> int:
    passed, faults = [], []
    allowed: collections.Counter[str] = collections.Counter()
    for test in tests_in(paths):
        name = test.attrib["name"]
        if test.get("status") == "run":
            passed.append(name)
        elif test.get("status") != "fail":
            for reason in reasons_to_skip(test):
                if re.search(FOR_WANT_OF_A_PACKAGE, reason) and not re.search(BEYOND_CI, reason):
                    faults.append(f"{name} was skipped: {reason}")
                else:
                    allowed[reason] += 1
    for part, pattern in REQUIRED.items():
        if not any(re.search(pattern, name) for name in passed):
            faults.append(f"No test of {part} has passed.")
    for reason, count in allowed.most_common():
        print(f"{count} skipped: {reason}")
    if faults:
        print("CI must test PyTorch and CUDA, but:", *faults, sep="\n  ", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
