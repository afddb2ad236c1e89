// Loads the sample library into this process, and asks for the names of addresses that the compiler
// gave.
#include "server/host/variables/variable_names.hpp"

#include <elf.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <link.h>
#include <pthread.h>
#include <ucontext.h>

#include <csignal>
#include <random>
#include <set>

#include "sample.h"
#include "sample_copy.hpp"

namespace tidemark::test {
namespace {

using server::PointerName;
using server::RootPlace;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::uint64_t addressOf(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// It reads between the variables of this program's frames too.
[[gnu::no_sanitize_address]] std::uint64_t wordAt(std::uint64_t address) {
    return *reinterpret_cast<const std::uint64_t*>(address);
}

// What the sample has told through its Probe.
struct Told {
    struct Chain {
        std::string name;
        std::vector<std::uint64_t> slots;
    };
    struct Local {
        std::string function;
        std::string name;
    };

    std::vector<Chain> chains;
    std::map<std::uint64_t, Local> locals;  // by their values
    server::StoppedThread thread;
} told;

void copyThread() {
    ucontext_t context;
    getcontext(&context);
    server::StoppedThread& thread = told.thread;
    std::size_t number = 0;
    for (const int name :
         {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
          REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP}) {
        thread.registers.at(number++) = context.uc_mcontext.gregs[name];
    }
    thread.id = 4711;
    thread.hasMadeCall = true;
    thread.threadPointer = pthread_self();
    thread.stackAddress = context.uc_mcontext.gregs[REG_RSP];

    pthread_attr_t attributes;
    void* bottom = nullptr;
    std::size_t bytes = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &bytes);
    pthread_attr_destroy(&attributes);
    thread.stack.resize(addressOf(bottom) + bytes - thread.stackAddress);
    for (std::size_t at = 0; at < thread.stack.size(); at += 8) {
        const std::uint64_t word = wordAt(thread.stackAddress + at);
        std::memcpy(&thread.stack[at], &word, sizeof word);
    }
}

void copyThreadInSignalHandler() {
    const auto before = std::signal(SIGUSR1, [](int) { copyThread(); });
    std::raise(SIGUSR1);
    std::signal(SIGUSR1, before);
}

Probe makeProbe(void (*stop)()) {
    return {[](const char* name, const void* root, const void* member, const void* inner) {
                std::vector slots{addressOf(root), addressOf(member), addressOf(inner)};
                std::erase(slots, 0);
                told.chains.push_back({name, slots});
            },
            [](const char* function, const char* name) {
                static std::uint64_t last = 0x5a5a'0000'0000;
                told.locals[last += 16] = {function, name};
                return reinterpret_cast<void*>(last);
            },
            [](const void*) {}, stop};
}

int addBinary(dl_phdr_info* info, std::size_t /*size*/, void* binaries) {
    server::LoadedBinary binary{.bias = info->dlpi_addr, .begin = UINT64_MAX};
    std::error_code isVdso;
    binary.module.path = std::filesystem::canonical(
        *info->dlpi_name != 0 ? info->dlpi_name : "/proc/self/exe", isVdso);
    if (isVdso) return 0;
    binary.module.buildId = buildIdOf(binary.module.path);
    for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
        if (segment.p_type == PT_LOAD) {
            binary.begin = std::min(binary.begin, binary.bias + segment.p_vaddr);
            binary.end = binary.bias + segment.p_vaddr + segment.p_memsz;
        } else if (segment.p_type == PT_TLS && info->dlpi_tls_data != nullptr) {
            binary.tlsOffset = pthread_self() - addressOf(info->dlpi_tls_data);
            binary.tlsBytes = segment.p_memsz;
        }
    }
    static_cast<std::vector<server::LoadedBinary>*>(binaries)->push_back(binary);
    return 0;
}

class VariableNamesTest : public ::testing::Test {
protected:
    static std::string pathOf(const std::string& sample) {
        return std::filesystem::weakly_canonical(SAMPLE_FOLDER "/" + sample + ".so");
    }

    void run(const std::string& sample, void (*stop)() = copyThread) {
        told = {};
        library = ::dlopen(pathOf(sample).c_str(), RTLD_NOW);
        ASSERT_NE(library, nullptr) << ::dlerror();
        const Probe probe = makeProbe(stop);
        for (const char* entry : {"describeCppGlobals", "describeCGlobals", "runWithLocals"}) {
            reinterpret_cast<void (*)(const Probe*)>(::dlsym(library, entry))(&probe);
        }
        image.threads = {told.thread};
        dl_iterate_phdr(addBinary, &image.binaries);
        std::ranges::sort(image.binaries, {}, &server::LoadedBinary::begin);
        loaded = &*std::ranges::find(image.binaries, pathOf(sample),
                                     [](const auto& binary) { return binary.module.path; });
        names.emplace(image, cache);
    }

    // Names are then read from a copy of the sample, which `command` changes.
    void useCopy(const std::string& command) {
        outputOf(fmt::format("cd '{}' && cp '{}' copy.so && {}", sandbox / ".", loaded->module.path,
                             command));
        loaded->module.path = sandbox / "copy.so";
        names.emplace(image, cache);
    }

    std::uint64_t symbol(const char* name) const { return addressOf(::dlsym(library, name)); }

    bool isThreadLocal(std::uint64_t address) const {
        return address - (pthread_self() - loaded->tlsOffset) < loaded->tlsBytes;
    }

    PointerName rootAt(std::uint64_t address) {
        const auto kind =
            isThreadLocal(address) ? RootPlace::Kind::ThreadLocal : RootPlace::Kind::Global;
        return names->ofRoot({kind, 0, address});
    }

    // Follows the pointers as a scan does.
    std::string nameOf(const Told::Chain& chain) {
        PointerName name = rootAt(chain.slots.front());
        for (std::size_t i = 1; i < chain.slots.size(); ++i) {
            if (name.target == 0) return "";
            const std::uint64_t object = wordAt(chain.slots[i - 1]);
            name = names->ofMember(name.path.back(), name.target, wordAt(object),
                                   chain.slots[i] - object);
        }
        return name.path.empty() ? "" : name.path.back();
    }

    // What each word on the stack and each register that holds `value` is called.
    std::vector<PointerName> namesOfValue(std::uint64_t value) {
        const server::StoppedThread& thread = told.thread;
        std::vector<PointerName> found;
        for (std::uint64_t number = 0; number < thread.registers.size(); ++number) {
            if (thread.registers[number] != value) continue;
            found.push_back(names->ofRoot({RootPlace::Kind::Register, 0, number}));
        }
        for (std::size_t at = 0; at < thread.stack.size(); at += sizeof value) {
            if (std::memcmp(&thread.stack[at], &value, sizeof value) != 0) continue;
            const RootPlace place{RootPlace::Kind::Stack, 0, thread.stackAddress + at};
            found.push_back(names->ofRoot(place));
        }
        return found;
    }

    void expectAllGlobals(bool withThreadLocals = true) {
        ASSERT_GT(told.chains.size(), 30U);
        for (const Told::Chain& chain : told.chains) {
            if (!withThreadLocals && isThreadLocal(chain.slots.front())) continue;
            EXPECT_EQ(nameOf(chain), chain.name) << "case " << &chain - told.chains.data();
        }
    }

    void expectAllLocals() {
        ASSERT_GT(told.locals.size(), 8U);
        for (const auto& [value, local] : told.locals) {
            const std::string where = "a local variable of " + local.function;
            std::set<std::string> found;
            for (const PointerName& name : namesOfValue(value)) {
                // The frames of this program and of the C library may have stale copies.
                const bool isSamples = std::ranges::any_of(told.locals, [&](const auto& other) {
                    return name.where.ends_with(" " + other.second.function);
                });
                if (isSamples && !name.path.empty())
                    found.insert(name.path.back() + ", " + name.where);
            }
            EXPECT_THAT(found, ElementsAre(local.name + ", " + where));
        }
    }

    Sandbox sandbox;
    void* library = nullptr;
    server::ProcessImage image;
    server::LoadedBinary* loaded = nullptr;
    server::BinaryCache cache;
    std::optional<server::VariableNames> names;
};

class EachCompilerTest : public VariableNamesTest,
                         public ::testing::WithParamInterface<const char*> {
    void SetUp() override {
        if (!std::filesystem::exists(pathOf(GetParam()))) GTEST_SKIP() << "clang is absent";
    }
};

INSTANTIATE_TEST_SUITE_P(Samples, EachCompilerTest,
                         ::testing::Values("plain", "optimised", "dwarf4", "split", "link_time",
                                           "clang_plain", "clang_optimised"),
                         [](const auto& sample) { return sample.param; });

TEST_P(EachCompilerTest, NamesGlobalsAndTheirMembers) {
    run(GetParam());
    // With -gsplit-dwarf, gcc gives no offset for a thread-local variable.
    expectAllGlobals(GetParam() != std::string("split"));
}

TEST_P(EachCompilerTest, NamesLocalsThroughASignalHandler) {
    run(GetParam(), copyThreadInSignalHandler);
    expectAllLocals();
}

TEST_P(EachCompilerTest, NamesLocals) {
    run(GetParam());
    expectAllLocals();
}

TEST_F(VariableNamesTest, GivesEachStepOfAPathAndWhereItStarts) {
    run("optimised");
    const PointerName name = rootAt(symbol("config") + 16);
    EXPECT_THAT(name.path, ElementsAre("config", "config.limits", "config.limits.names"));
    EXPECT_EQ(name.where, "a global variable of optimised.so");
    EXPECT_EQ(rootAt(symbol("perThread")).where, "a thread-local variable of optimised.so");
    EXPECT_EQ(rootAt(symbol("perThread")).target, rootAt(symbol("_ZN8Database4lastE")).target);
}

TEST_F(VariableNamesTest, WithoutTypesItNamesVariablesAndFunctions) {
    run("no_types");
    EXPECT_THAT(rootAt(symbol("config") + 16).path, ElementsAre("config"));
    EXPECT_THAT(rootAt(symbol("threadConfig") + 16).path, ElementsAre("threadConfig"));
    EXPECT_EQ(rootAt(symbol("server")).target, 0U);
    for (const auto& [value, local] : told.locals) {
        if (local.function == "inlinedStep") continue;
        EXPECT_THAT(namesOfValue(value),
                    ::testing::Contains(::testing::Field(&PointerName::where,
                                                         "a local variable of " + local.function)))
            << local.name;
    }
}

TEST_F(VariableNamesTest, AStrippedBinaryNamesOnlyWhatItExports) {
    run("optimised");
    useCopy("strip copy.so");
    EXPECT_THAT(rootAt(symbol("server")).path, ElementsAre("server"));
    const auto memo = std::ranges::find(told.chains, "remember::memo", &Told::Chain::name);
    EXPECT_THAT(rootAt(memo->slots.front()).path, IsEmpty());
    EXPECT_EQ(rootAt(memo->slots.front()).where, "a global variable of copy.so");
}

TEST_F(VariableNamesTest, ReadsACompressedDebugFile) {
    run("optimised");
    useCopy(
        "objcopy --only-keep-debug --compress-debug-sections copy.so copy.debug && "
        "objcopy --strip-all --add-gnu-debuglink=copy.debug copy.so");
    expectAllGlobals();
    expectAllLocals();
}

TEST_F(VariableNamesTest, ReadsTypesThatDwzMovedToAnotherFile) {
    if (testing::run({"sh", "-c", "command -v dwz"}).status != 0) GTEST_SKIP() << "dwz is absent";
    run("optimised");
    useCopy("cp copy.so other.so && dwz -m \"$PWD/common.debug\" copy.so other.so");
    // These twins have their thread-local variables in common too, which other binaries do not.
    expectAllGlobals(false);
    expectAllLocals();
}

TEST_F(VariableNamesTest, NamesAVariableThatWasCopiedFromALibrary) {
    run("plain");
    EXPECT_THAT(rootAt(addressOf(&environ)).path, ElementsAre("environ"));
}

TEST_F(VariableNamesTest, TellsAClassByItsVtable) {
    run("optimised");
    EXPECT_EQ(names->classOf(wordAt(wordAt(symbol("_ZN4shop5storeE")))), "shop::DiskStore");
    const auto shared = std::ranges::find(told.chains, "server->shared", &Told::Chain::name);
    EXPECT_EQ(names->classOf(wordAt(wordAt(shared->slots.back()))), "Database");
    for (const std::uint64_t word : {std::uint64_t{0}, symbol("config") + 16, loaded->begin}) {
        EXPECT_EQ(names->classOf(word), "");
    }
}

TEST_F(VariableNamesTest, NamesTheThreadIfItCannotUnwind) {
    run("plain");
    image.threads.front().registers.back() = 1;
    const RootPlace place{RootPlace::Kind::Stack, 0, told.thread.stackAddress};
    EXPECT_EQ(names->ofRoot(place).where, "the stack of thread 4711");
    EXPECT_EQ(names->ofRoot({RootPlace::Kind::Register, 0, 3}).where, "a register of thread 4711");
}

TEST_F(VariableNamesTest, OpensABinaryOnceUnderAnyOfItsNames) {
    run("plain");
    rootAt(symbol("server"));
    std::filesystem::create_symlink(loaded->module.path, sandbox / "link.so");
    const auto binary =
        cache.find({.path = sandbox / "link.so", .buildId = loaded->module.buildId});
    EXPECT_NE(binary, nullptr);
    EXPECT_EQ(binary, cache.find(loaded->module));
}

TEST_F(VariableNamesTest, DamagedDebugInfoLeavesTheNamesFromSymbols) {
    run("optimised");
    useCopy("true");
    const protocol::Bytes whole = sandbox.read("copy.so");
    std::vector<std::pair<std::size_t, std::size_t>> sections;
    std::istringstream table(outputOf("objdump -h '" + loaded->module.path +
                                      "' | awk '/debug_|eh_frame/ { print $6, $3 }'"));
    for (std::size_t at = 0, size = 0; table >> std::hex >> at >> size;) {
        sections.emplace_back(at, size);
    }
    ASSERT_GT(sections.size(), 5U);

    std::mt19937 random(1 + GTEST_FLAG_GET(random_seed));
    for (int round = 0; round < 100; ++round) {
        protocol::Bytes damaged = whole;
        for (const auto& [at, size] : sections) {
            for (std::size_t left = random() % (2 + size / 500); left > 0; --left) {
                damaged[at + random() % size] = static_cast<protocol::Bytes::value_type>(random());
            }
        }
        loaded->module.path = sandbox.write(fmt::format("{}.so", round), damaged);
        names.emplace(image, cache);
        for (const Told::Chain& chain : told.chains) EXPECT_LE(nameOf(chain).size(), 512U);
        for (const auto& [value, local] : told.locals) {
            for (const PointerName& name : namesOfValue(value)) EXPECT_NE(name.where, "");
        }
        EXPECT_EQ(rootAt(symbol("_ZN8Database4lastE")).path.at(0), "Database::last");
    }
}

}  // namespace
}  // namespace tidemark::test
