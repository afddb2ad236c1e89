// Real interpreters, whose own view of their stacks is the reference.
#include <gmock/gmock.h>
#include <fstream>
#include <nlohmann/json.hpp>

#include "protocol/chunk.hpp"
#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using Json = nlohmann::json;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// leak() records a block whose label is the stack as Python sees it.
constexpr const char* kPrelude = R"py(
import ctypes, itertools, os, sys
class Text(ctypes.Structure):
    _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t)]
client = ctypes.CDLL(os.environ["CLIENT"])
addresses = itertools.count(1)
def describe(frame):
    code = frame.f_code
    name = getattr(code, "co_qualname", code.co_name)
    return f"{name} {os.path.basename(code.co_filename)}:{frame.f_lineno};"
def here():
    frame, text = sys._getframe(1), ""
    while frame:
        frame, text = frame.f_back, text + describe(frame)
    return Text(text.encode(), len(text.encode()))
def leak():
    client.tidemark_alloc_in(Text(), next(addresses), 100, here())
)py";

std::vector<std::string> interpreters() {
    std::vector<std::string> paths{"/usr/bin/python3"};
    const char* const more = std::getenv("TIDEMARK_TEST_PYTHONS");
    std::istringstream list(more != nullptr ? more : "");
    for (std::string path; std::getline(list, path, ':');) paths.push_back(path);
    return paths;
}

std::string fileNameOf(const Json& path) {
    return std::filesystem::path(path.get<std::string>()).filename();
}

bool isPython(const Json& frame) {
    return frame["module"].get<std::string>().empty() && frame["line"] != 0;
}

std::string pythonFramesOf(const Json& stack) {
    std::string text;
    for (const Json& frame : stack) {
        if (!isPython(frame)) continue;
        text += frame["function"].get<std::string>() + " " + fileNameOf(frame["file"]) + ":" +
                frame["line"].dump() + ";";
    }
    return text;
}

class Python : public Recorded {
protected:
    Variables withClient(Variables chosen = {}) const {
        chosen.insert({{"CLIENT", TIDEMARK_CLIENT}, {"TIDEMARK_STACKS", "256"}});
        return variables(std::move(chosen));
    }

    std::string scriptOf(const std::string& body) const {
        std::ofstream(folder / "script.py") << kPrelude << body;
        return folder / "script.py";
    }

    // Calls `check` once for each interpreter, with the capture in `file`.
    void runWithEach(const std::string& body, const std::function<void()>& check,
                     const Variables& chosen = {}) {
        for (const std::string& python : interpreters()) {
            SCOPED_TRACE(python);
            outcome = run({python, scriptOf(body)}, withClient(chosen));
            ASSERT_EQ(outcome.status, 0) << outcome.err;
            check();
        }
    }

    // The same under `tidemark run`, with no prelude.
    void profileWithEach(const std::string& script, const Variables& chosen,
                         const std::function<void()>& check) {
        std::ofstream(folder / "script.py") << script;
        for (const std::string& python : interpreters()) {
            SCOPED_TRACE(python);
            outcome = run({TIDEMARK_COMMAND, "run", "-o", file, "--", python, folder / "script.py"},
                          variables(chosen));
            ASSERT_EQ(outcome.status, 0) << outcome.err;
            check();
        }
    }

    Outcome report() const { return run({TIDEMARK_COMMAND, "report", file}, variables()); }

    Json leaksIn(const std::string& capture) const {
        const Outcome json = run({TIDEMARK_COMMAND, "report", capture, "--json"}, variables());
        return Json::parse(json.out)["leaks"];
    }

    void expectStacksAsLabelled(const std::string& capture, std::size_t atLeast) const {
        const Json leaks = leaksIn(capture);
        EXPECT_GE(leaks.size(), atLeast);
        for (const Json& leak : leaks) ASSERT_EQ(pythonFramesOf(leak["stack"]), leak["label"]);
    }

    void expectPythonsOwnStacks(const std::string& body, std::size_t atLeast) {
        runWithEach(body, [&] { expectStacksAsLabelled(file, atLeast); });
    }
};

TEST_F(Python, TheHeadlineIsTheInnermostLineOutsideTheStandardLibrary) {
    const std::string script = R"py(
exec(compile("""import contextlib
def fill():
    with contextlib.ExitStack() as stack: stack.callback(client.tidemark_alloc, 1, 4096)
""", "cache.py", "exec"))
fill()
)py";
    runWithEach(script, [&] {
        EXPECT_THAT(report().out, ContainsRegex("1 block +fill +cache.py:3\n +<module> +script"));
        EXPECT_THAT(pythonFramesOf(leaksIn(file)[0]["stack"]), HasSubstr("contextlib.py"));
    });
}

TEST_F(Python, EveryLineThatLibrariesRunHasPythonsOwnStack) {
    expectPythonsOwnStacks(R"py(
import difflib, textwrap
seen = set()
def trace(frame, event, _):
    if event == "line" and (frame.f_code, frame.f_lasti) not in seen:
        seen.add((frame.f_code, frame.f_lasti))
        leak()
    return trace
sys.settrace(trace)
list(difflib.unified_diff(list("abcdef"), list("abxdyf")))
textwrap.wrap("one two three", 4)
sys.settrace(None)
)py",
                           200);
}

TEST_F(Python, ThreadsGeneratorsAndHotCodeHaveTheirOwnStacks) {
    expectPythonsOwnStacks(R"py(
import threading
class Made:
    def __init__(self):
        leak()
    @property
    def value(self):
        leak()
def produce():
    yield leak()
    yield Made().value
def work(depth):
    if depth:
        return work(depth - 1)
    for _ in range(300):
        for _ in produce():
            pass
threads = [threading.Thread(target=work, args=(depth,)) for depth in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
)py",
                           12);
}

TEST_F(Python, CodeAtAReusedAddressKeepsItsOwnNames) {
    expectPythonsOwnStacks(R"py(
for number in range(100):
    exec(compile("\n" * (number % 7) + "leak()", f"made{number}.py", "exec"))
)py",
                           100);
}

TEST_F(Python, NamesOfEveryWidthArrive) {
    expectPythonsOwnStacks(R"py(
class Name(str): pass
for name in ["é", "函数", "𠀀", Name("plain"), Name("ŝ")]:
    code = compile("leak()", "", "exec").replace(co_name=name, co_filename=name)
    exec(code.replace(co_qualname=name) if hasattr(code, "co_qualname") else code)
)py",
                           5);
}

TEST_F(Python, ALongNameIsCutBetweenCharacters) {
    runWithEach(R"py(exec(compile("leak()", "函" * 5000, "exec")))py", [&] {
        EXPECT_THAT(pythonFramesOf(leaksIn(file)[0]["stack"]), HasSubstr("函…:1;<module>"));
    });
}

TEST_F(Python, NativeFramesLieBetweenThePythonFramesThatTheyJoin) {
    const std::string script = R"py(
@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    leak()
    return 0
def sort():
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)
list(map(lambda _: sort(), [0]))
)py";
    runWithEach(script, [&] {
        const Json leaks = leaksIn(file);
        std::string order;
        for (const Json& frame : leaks[0]["stack"])
            order += (isPython(frame) ? frame["function"].get<std::string>()
                                      : fileNameOf(frame["module"])) +
                     " ";
        EXPECT_THAT(order, ContainsRegex("^libffi.* leak compare _ctypes.* libc.so.6 libffi.* "
                                         "sort <lambda> <module> libc.so.6 "));
    });
}

TEST_F(Python, ADeepStackKeepsItsInnermostFrames) {
    const std::string script = R"py(
def descend(depth):
    return descend(depth - 1) if depth else leak()
descend(500)
)py";
    const auto check = [&] {
        const Json leak = leaksIn(file)[0];
        const std::string frames = pythonFramesOf(leak["stack"]);
        EXPECT_GE(std::ranges::count(frames, ';'), 16);
        EXPECT_THAT(leak["label"], ::testing::StartsWith(frames));
    };
    runWithEach(script, check, {{"TIDEMARK_STACKS", "32"}});
}

TEST_F(Python, ACheckpointRestatesTheLinesOfEarlierBlocks) {
    const std::string script = R"py(
leak()
for _ in range(550_000):
    client.tidemark_alloc(1 << 30, 1)
    client.tidemark_free(1 << 30)
leak()
)py";
    runWithEach(script, [&] {
        const std::string stream = readFile(file);
        const protocol::Bytes bytes(stream.begin(), stream.end());
        const auto headerAt = [&](std::size_t at) {
            return protocol::parseChunkHeader(std::span(bytes).subspan(at)).value();
        };
        const std::size_t opening =
            protocol::kPreambleBytes + headerAt(protocol::kPreambleBytes).chunkBytes();
        std::size_t at = opening;
        while (headerAt(at).kind != protocol::ChunkKind::CheckpointStart)
            at += headerAt(at).chunkBytes();
        std::ofstream(folder / "late.tide") << stream.substr(0, opening) << stream.substr(at);
        expectStacksAsLabelled(folder / "late.tide", 2);
    });
}

TEST_F(Python, WhatAnUnchangedScriptKeepsIsReportedAtItsLine) {
    const std::string script = R"py(import ctypes
kept = []
def remember():
    kept.append(bytearray(1 << 20))
for _ in range(50):
    remember()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
)py";
    profileWithEach(script, {}, [&] {
        const std::string text = report().out;
        EXPECT_THAT(text, ContainsRegex("Peak: [^\n]*\n +50.0 MiB[^\n]* remember +script.py:4"));
        EXPECT_THAT(text, ContainsRegex("Still reachable, and so no leak: 50.0 MiB"));
    });
}

TEST_F(Python, AllocationsAtAwkwardMomentsDoNoHarm) {
    const std::string script = R"py(
import importlib.util, os, threading, zlib
def compress():
    while True:
        zlib.compress(bytes(10000))
def generate():
    yield
def descend(depth):
    generate()
    return depth and descend(depth - 1)
descend(900)
if os.fork() == 0:
    os._exit(descend(10))
assert os.wait()[1] == 0
if importlib.util.find_spec("greenlet"):
    from greenlet import getcurrent, greenlet
    def nested(depth, call):
        return list(map(nested, [depth - 1], [call])) if depth else call()
    for depth in range(64):
        other = greenlet(nested)
        nested(depth // 8, lambda: other.switch(depth % 8, getcurrent().switch))
        other.switch()
class Late:
    def __del__(self):
        self.made = [0] * 1000
late = Late()
for _ in range(2):
    threading.Thread(target=compress, daemon=True).start()
print("done")
)py";
    profileWithEach(script, {{"PYTHONMALLOC", "malloc"}}, [&] {
        EXPECT_EQ(outcome.out, "done\n");
        const std::map<protocol::Id, std::string> texts = Replay(readFile(file)).texts;
        EXPECT_THAT(texts, ::testing::Contains(::testing::Pair(::testing::_, "descend")));
    });
}

TEST_F(Python, AnInterpreterThatCannotBeReadGetsANote) {
    for (const auto& [version, reason] : Variables{{"3.9.2", "is not among the versions known"},
                                                   {"3.11.0", "is not among the versions known"},
                                                   {"3.14.0b1", "is not among the versions known"},
                                                   {"3.15.0", "is not among the versions known"},
                                                   {"3.13.1", "is a free-threaded build"}}) {
        const Variables faked{{"LD_PRELOAD", TIDEMARK_FAKE_PYTHON},
                              {"FAKE_PYTHON", version + " (main)"}};
        ASSERT_EQ(run({TIDEMARK_HELLO}, variables(faked)).status, 0);
        EXPECT_THAT(report().err, HasSubstr(("Python " + version + " ").append(reason)));
    }
}

}  // namespace
}  // namespace tidemark::testing
