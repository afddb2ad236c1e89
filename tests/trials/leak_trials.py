"""Debian's programs at work, with their lost bytes beside Valgrind's."""

from dataclasses import replace
from functools import partial

from drivers import call_redis, redis_workload, wait_until_idle
from leak_sites import SiteNames, compare_leaks
from memcheck import run_memcheck
from trial import Bench, Row, Running, Trial, Workload

WORDS = r"""seq 20000 | mawk '{ print "word" $1 * 7919 % 1009, $1 }' >words.txt"""
TREE = WORDS + "; for d in a b c; do mkdir -p tree/$d; split -l 500 words.txt tree/$d/; done"
REPOSITORY = """
    export GIT_{AUTHOR,COMMITTER}_{NAME=Ada,EMAIL=ada@example.org,DATE=2020-01-01T00:00Z}
    git init -q
    for n in $(seq 40); do seq $n 3 200 >file$((n % 5)); git add .; git commit -qm "Step $n"; done
"""
C_SOURCE = """
    for n in $(seq 30); do
        echo "int sum$n(int* a) { int s = 0; for (int i = 0; i < $n; ++i) s += a[i]; return s; }"
    done >sums.c
"""
CMAKE_PROJECT = """
    echo 'cmake_minimum_required(VERSION 3.20)
          project(sample NONE)
          foreach(n RANGE 30)
            add_custom_target(step${n} ALL COMMAND echo ${n})
          endforeach()' >CMakeLists.txt
"""
MAKEFILE = r"""printf 'all: $(addsuffix .txt,a b c d)\n%%.txt:\n\techo $@ >$@\n' >Makefile"""
BASH_SCRIPT = """
    declare -A sums
    while read -r word n; do ((sums[$word] += n)); done < <(head -2000 words.txt)
    echo "${#sums[@]} $(echo words)"
"""
SAME_HASHES = {"PERL_HASH_SEED": "1"}
PERL_SCRIPT = r"""$n{$F[0]} += $F[1]; END { print "$_ $n{$_}\n" for sort keys %n }"""
PERL_MODULES = "print Dumper(decode_json(encode_json({ map { $_ => [1 .. $_] } 1 .. 20 })))"
PYTHON_SCRIPT = """
import collections, json
print(json.dumps(collections.Counter(line.split()[0] for line in open("words.txt"))))
"""
SQL = """
    create table t as select value as n, value % 97 as k from generate_series(1, 5000);
    create index by_k on t(k);
    select k, sum(n) from t group by k;
"""
SUM_BY_WORD = "{ n[$1] += $2 } END { for (word in n) print word, n[word] }"


def load_redis(running: Running) -> None:
    call_redis(running, "redis-benchmark", "-c 4 -n 2000 -r 1000 -t set,get,lpush,sadd,hset,zadd")


WORKLOADS = {
    "git": Workload("git log --patch --stat", REPOSITORY),
    "git-blame": Workload("git blame file1", REPOSITORY),
    "bash": Workload(f"bash -c '{BASH_SCRIPT}'", WORDS),
    "perl": Workload(f"perl -ane '{PERL_SCRIPT}' words.txt", WORDS, environment=SAME_HASHES),
    "perl-modules": Workload(
        f"perl -MData::Dumper -MJSON::PP -e '{PERL_MODULES}'", environment=SAME_HASHES
    ),
    "ls": Workload("ls -lR tree", TREE),
    "curl": Workload("curl -sS -o copy.txt file:///usr/share/common-licenses/GPL-3"),
    "cmake": Workload("cmake -S . -B out", CMAKE_PROJECT),
    "ripgrep": Workload("rg --threads 2 --count 'word1[0-9]+ ' tree", TREE),
    "redis-server": redis_workload(load_redis),
    "qt6ct": Workload("qt6ct -platform offscreen", drive=wait_until_idle),
    "sort": Workload("sort -k2,2nr words.txt", WORDS),
    "sed": Workload(r"sed -E 's/word([0-9]+) (.*)/\2 \1/;2000q' words.txt", WORDS),
    "grep": Workload("grep -rcE 'word(12|34)+ ' tree", TREE),
    "find": Workload("find tree -name 'a[a-m]' -size +1 -printf '%p %s %u\n'", TREE),
    "gawk": Workload(f"gawk '{SUM_BY_WORD}' words.txt", WORDS),
    "tar": Workload("tar -cvf tree.tar tree", TREE),
    "iconv": Workload("iconv -t UTF-16 -o wide.txt words.txt", WORDS),
    "xz": Workload("xz -T2 -1 --block-size=64KiB words.txt", WORDS),
    "sqlite3": Workload(f"sqlite3 numbers.db '{SQL}'"),
    "jq": Workload("""jq -Rn '[inputs / " "] | group_by(.[0]) | map(length)' words.txt""", WORDS),
    "make": Workload("make", MAKEFILE),
    "gcc": Workload("gcc -O2 -c sums.c", C_SOURCE),
    "cc1": Workload(
        "./cc1 -quiet -nostdinc -O2 sums.c", C_SOURCE + 'ln -s "$(gcc -print-prog-name=cc1)"'
    ),
    "as": Workload("as sums.s -o sums.o", C_SOURCE + "gcc -g -O2 -S sums.c"),
    "ld": Workload("ld -shared sums.o -o sums.so", C_SOURCE + "gcc -g -fPIC -c sums.c"),
    "python3": Workload(f"python3 -c '{PYTHON_SCRIPT}'", WORDS),
    "vim": Workload("vim -es -u NONE -c '%s/word/term/' -c sort -c wq words.txt", WORDS),
    "ssh-keygen": Workload("ssh-keygen -q -t ed25519 -N '' -C trial -f key"),
    "openssl": Workload(
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=trial -keyout key.pem -out cert.pem"
    ),
}
ALLOCATORS = {
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
}
WORKLOADS |= {
    f"perl-{name}": replace(WORKLOADS["perl"], environment={**SAME_HASHES, "LD_PRELOAD": library})
    for name, library in ALLOCATORS.items()
}


def run_leak_trial(workload: Workload, bench: Bench) -> Row:
    report, _ = bench.record(workload)
    names = SiteNames(bench.read_capture("export", "--format", "jsonl", "-o", "-").splitlines())
    # Valgrind brings its own allocator, and would count the other one's start as the program's.
    variables = {name: text for name, text in workload.environment.items() if name != "LD_PRELOAD"}
    records = run_memcheck(bench, replace(workload, environment=variables))
    return compare_leaks(report, records, names)


TRIALS = [
    Trial(name, "lost bytes", "Valgrind", partial(run_leak_trial, workload))
    for name, workload in WORKLOADS.items()
]
