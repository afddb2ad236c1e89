#include "server/host/variables/variable_names.hpp"

#include <fmt/format.h>

#include <map>

#include "server/host/variables/class_definitions.hpp"
#include "server/host/variables/global_variables.hpp"
#include "server/host/variables/local_variables.hpp"
#include "server/host/variables/plain_names.hpp"
#include "server/source/symbols/binary.hpp"
#include "server/source/symbols/names.hpp"
#include "server/source/symbols/symbolizer.hpp"

namespace tidemark::server {
namespace {

// A vtable starts with the offset to the top of the object, and a pointer to its type_info. Objects
// point past these.
constexpr std::uint64_t kVtableHeaderBytes = 2 * kPointerBytes;

// The insides of the standard libraries mean nothing to the user, so their symbols are enough. That
// also saves unpacking their debug files.
bool isStandardLibrary(std::string_view fileName) {
    return fileName.starts_with("libc.so") || fileName.starts_with("ld-linux") ||
           fileName.starts_with("libstdc++.so");
}

std::string whereInFunction(const std::string& function) {
    return function.empty() ? "" : "a local variable of " + function;
}

}  // namespace

class VariableNames::Reader {
public:
    Reader(const ProcessImage& image, BinaryCache& cache) : image_(image), cache_(cache) {
        for (const LoadedBinary& loaded : image.binaries) {
            modules_.push_back({&loaded, std::filesystem::path(loaded.module.path).filename()});
        }
    }

    PointerName ofRoot(const RootPlace& place) {
        if (place.kind == RootPlace::Kind::Global) return ofGlobal(place.address);
        const StoppedThread& thread = image_.threads.at(place.thread);
        if (place.kind == RootPlace::Kind::ThreadLocal) {
            return ofThreadLocal(thread, place.address);
        }
        const bool onStack = place.kind == RootPlace::Kind::Stack;
        PointerName name = ofLocal(
            thread, {onStack ? Location::Kind::Memory : Location::Kind::Register, place.address});
        if (name.where.empty()) {
            name.where =
                fmt::format("{} of thread {}", onStack ? "the stack" : "a register", thread.id);
        }
        return name;
    }

    PointerName ofMember(const std::string& pointer, TypeHandle handle, std::uint64_t vtable,
                         std::uint64_t offset) {
        if (handle == 0 || handle > targets_.size()) return {};
        const Target target = targets_[handle - 1];
        MemberPath path = members_.follow(target.type, offset);
        if (path.members.empty()) {
            if (const DerivedClass* derived = derivedClass(handle, vtable)) {
                path = members_.follow(derived->type, derived->baseOffset + offset);
            }
        }
        PointerName name;
        if (!path.members.empty()) append(name, pointer + (target.isReference ? "." : "->"), path);
        return name;
    }

    std::string classOf(std::uint64_t vtable) {
        const std::string& demangled = demangledClassOf(vtable);
        return demangled.empty() ? "" : plainClass(demangled);
    }

private:
    struct Module {
        const LoadedBinary* loaded;
        std::string fileName;
        std::shared_ptr<Binary> binary;
        Dwarf* dwarf = nullptr;  // once it is open
        std::optional<GlobalVariables> globals;
        std::optional<ClassDefinitions> classes;
        std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> unwindTable{nullptr, &dwarf_cfi_end};
    };
    struct Target {
        Dwarf_Die type;
        bool isReference;
    };
    struct DerivedClass {
        Dwarf_Die type;
        std::uint64_t baseOffset;
    };

    Module* moduleAt(std::uint64_t address) {
        const auto after = std::ranges::upper_bound(
            modules_, address, {}, [](const Module& module) { return module.loaded->begin; });
        return after != modules_.begin() && address < after[-1].loaded->end ? &after[-1] : nullptr;
    }

    Binary& binaryOf(Module& module) {
        const protocol::ModuleDef& definition = module.loaded->module;
        if (!module.binary) module.binary = cache_.find(definition);
        if (!module.binary) {
            module.binary = std::make_shared<Binary>(definition, image_.process, kSystemDebugRoot);
            cache_.offer(definition, module.binary);
        }
        return *module.binary;
    }

    DebugInfo* debugInfoOf(Module& module) {
        if (isStandardLibrary(module.fileName)) return nullptr;
        DebugInfo* info = binaryOf(module).debugInfo();
        if (info != nullptr) module.dwarf = info->dwarf();
        return info;
    }

    PointerName ofGlobal(std::uint64_t address) {
        Module* module = moduleAt(address);
        if (module == nullptr) return {.where = "a global variable"};
        PointerName name = ofStatic(*module, address - module->loaded->bias);
        name.where = "a global variable of " + module->fileName;
        return name;
    }

    PointerName ofThreadLocal(const StoppedThread& thread, std::uint64_t address) {
        for (Module& module : modules_) {
            const auto offset = address - (thread.threadPointer - module.loaded->tlsOffset);
            if (offset >= module.loaded->tlsBytes) continue;
            PointerName name = ofStatic(module, kThreadLocalBase + offset);
            name.where = "a thread-local variable of " + module.fileName;
            return name;
        }
        return {.where = fmt::format("the thread-local storage of thread {}", thread.id)};
    }

    PointerName ofLocal(const StoppedThread& thread, const Location& place) {
        const auto rulesAt = [this](std::uint64_t address) { return unwindRulesAt(address); };
        const CallStack& stack = stacks_.try_emplace(&thread, thread, rulesAt).first->second;
        const std::vector<const CallFrame*> frames = stack.framesAt(place);
        if (frames.empty()) return {};
        for (const CallFrame* frame : frames) {
            const LocalVariables* locals = localsOf(*frame);
            const auto variable = locals != nullptr ? locals->at(place) : std::nullopt;
            if (!variable) continue;
            PointerName name = ofVariable(entryName(variable->entry), bareTypeOf(variable->entry),
                                          variable->piece.offset);
            name.where = whereInFunction(scopes_.plainNameOf(variable->function));
            return name;
        }
        return {.where = whereInFunction(functionAt(frames.front()->instruction))};
    }

    const std::string& functionAt(std::uint64_t instruction) {
        const auto [known, isNew] = functionNames_.try_emplace(instruction);
        if (isNew) {
            Module& module = *moduleAt(instruction);
            const std::uint64_t offset = instruction - module.loaded->bias;
            known->second = plainSymbol(binaryOf(module).symbols().find(offset));
        }
        return known->second;
    }

    UnwindRules unwindRulesAt(std::uint64_t address) {
        Dwarf_Frame* rules = nullptr;
        if (Module* module = moduleAt(address)) {
            const ElfFile* file = binaryOf(*module).file();
            if (!module->unwindTable && file != nullptr) {
                module->unwindTable.reset(dwarf_getcfi_elf(file->elf()));
            }
            dwarf_cfi_addrframe(module->unwindTable.get(), address - module->loaded->bias, &rules);
        }
        return {rules, &std::free};
    }

    const LocalVariables* localsOf(const CallFrame& frame) {
        Module& module = *moduleAt(frame.instruction);
        const std::uint64_t instruction = frame.instruction - module.loaded->bias;
        DebugInfo* info = debugInfoOf(module);
        const Dwarf_Die* function = info != nullptr ? info->functionAt(instruction) : nullptr;
        if (function == nullptr) return nullptr;
        return &locals_.try_emplace(&frame, *function, instruction, frame, members_).first->second;
    }

    // `address` is as in a DataSymbol.
    PointerName ofStatic(Module& module, std::uint64_t address) {
        const DataSymbol* symbol = binaryOf(module).symbols().findData(address);
        if (symbol == nullptr) return {};
        const auto [known, isNew] = variableNames_.try_emplace(symbol);
        std::string& plain = known->second;
        if (isNew) plain = plainSymbol(symbol->name);
        const GlobalVariables::Variable* variable = nullptr;
        if (debugInfoOf(module) != nullptr) {
            const LoadedBinary& loaded = *module.loaded;
            if (!module.globals) module.globals.emplace(module.dwarf, loaded.end - loaded.bias);
            variable = module.globals->startingAt(symbol->address);
        }
        if (variable == nullptr) return ofVariable(plain, std::nullopt, 0);

        // gcc's symbol for a static in a C function lacks the function.
        if (!isMangled(symbol->name) && scopes_.nameOf(variable->entry).size() > 1) {
            plain = scopes_.plainNameOf(variable->entry);
        }
        return ofVariable(plain, bareTypeOf(variable->entry),
                          variable->offset + address - symbol->address);
    }

    PointerName ofVariable(std::string_view variable, std::optional<Dwarf_Die> type,
                           std::uint64_t offset) {
        if (variable.empty()) return {};
        PointerName name{.path = {std::string(variable)}};
        limitLength(name.path.front());
        if (type) append(name, name.path.front() + ".", members_.follow(*type, offset));
        return name;
    }

    // `expression` ends in the operator that the first member follows.
    void append(PointerName& name, std::string expression, const MemberPath& path) {
        for (const std::string_view member : path.members) {
            expression += member;
            limitLength(name.path.emplace_back(expression));
            expression += '.';
        }
        if (path.target) name.target = handleOf({*path.target, path.isReference});
    }

    // Each unit describes a class anew, and all of those get the same handle.
    TypeHandle handleOf(const Target& target) {
        const ScopedName& name = scopes_.nameOf(target.type);
        const bool isShared = !name.back().empty();
        const auto [known, isNew] =
            handles_.try_emplace({isShared ? fileOf(target.type) : target.type.addr, name,
                                  fingerprintOf(target.type), target.isReference},
                                 targets_.size() + 1);
        if (isNew) targets_.push_back(target);
        return known->second;
    }

    static const void* fileOf(Dwarf_Die entry) { return dwarf_cu_getdwarf(entry.cu); }

    std::vector<Dwarf_Die> definitionsIn(Module& module, const ScopedName& name) {
        if (debugInfoOf(module) == nullptr) return {};
        if (!module.classes) module.classes.emplace(module.dwarf, scopes_);
        return module.classes->find(name);
    }

    // Looks in the binary of the declaration, and then in the user's other ones. Of two different
    // definitions, either could be the wrong one.
    std::optional<Dwarf_Die> define(Dwarf_Die declaration) {
        const ScopedName& name = scopes_.nameOf(declaration);
        const auto [known, isNew] = definitions_.try_emplace({fileOf(declaration), name});
        if (!isNew || name.back().empty()) return known->second;

        std::vector<Dwarf_Die> found;
        for (const bool atHome : {true, false}) {
            for (Module& module : modules_) {
                const bool isHome =
                    module.dwarf != nullptr && (fileOf(declaration) == module.dwarf ||
                                                fileOf(declaration) == dwarf_getalt(module.dwarf));
                if (isHome != atHome) continue;
                if (!isHome && isSystemLibrary(module.loaded->module.path)) continue;
                std::ranges::copy(definitionsIn(module, name), std::back_inserter(found));
            }
            if (!found.empty()) break;
        }
        const auto differs = [&](Dwarf_Die type) {
            return fingerprintOf(type) != fingerprintOf(found.front());
        };
        if (!found.empty() && std::ranges::none_of(found, differs)) known->second = found.front();
        return known->second;
    }

    const std::string& demangledClassOf(std::uint64_t vtable) {
        static const std::string none;
        Module* module = vtable % kPointerBytes == 0 ? moduleAt(vtable) : nullptr;
        if (module == nullptr) return none;
        // The vtable of a class with virtual bases alone ends with its header.
        const std::uint64_t header = vtable - module->loaded->bias - kVtableHeaderBytes;
        SymbolTable& symbols = binaryOf(*module).symbols();
        const DataSymbol* symbol = symbols.findData(header);
        if (symbol == nullptr || symbol != symbols.findData(header + kPointerBytes)) return none;
        if (!symbol->name.starts_with("_ZTV")) return none;

        const auto [known, isNew] = classNames_.try_emplace(symbol);
        if (isNew) {
            constexpr std::string_view kPrefix = "vtable for ";
            const std::string name = demangle(symbol->name);
            if (name.starts_with(kPrefix)) known->second = name.substr(kPrefix.size());
        }
        return known->second;
    }

    // Null unless the vtable's class derives from the target's. It may instead be the class of the
    // first member.
    const DerivedClass* derivedClass(TypeHandle handle, std::uint64_t vtable) {
        const std::string& demangled = demangledClassOf(vtable);
        if (demangled.empty()) return nullptr;
        const auto [known, isNew] = derivedClasses_.try_emplace({handle, vtable});
        if (isNew) {
            const Dwarf_Die base = targets_[handle - 1].type;
            const ScopedName name = splitOutsideBrackets(demangled, "::");
            if (name.front() == "std" || name == scopes_.nameOf(base)) return nullptr;
            Module& module = *moduleAt(vtable);
            const ElfFile* file = binaryOf(module).file();
            if (file == nullptr) return nullptr;
            const auto toTop = file->wordAt(vtable - module.loaded->bias - kVtableHeaderBytes);
            const std::vector<Dwarf_Die> found = definitionsIn(module, name);
            if (toTop && found.size() == 1 && members_.derivesFrom(found.front(), base)) {
                known->second = DerivedClass{found.front(), -*toTop};
            }
        }
        return known->second ? &*known->second : nullptr;
    }

    const ProcessImage& image_;
    BinaryCache& cache_;
    std::vector<Module> modules_;  // by address
    Scopes scopes_;
    MemberPaths members_{scopes_, [this](Dwarf_Die type) { return define(type); }};
    std::unordered_map<const StoppedThread*, CallStack> stacks_;
    std::unordered_map<const CallFrame*, LocalVariables> locals_;
    std::vector<Target> targets_;  // by handle, less one
    std::map<std::tuple<const void*, ScopedName, std::pair<Dwarf_Word, Dwarf_Word>, bool>,
             TypeHandle>
        handles_;
    std::map<std::pair<const void*, ScopedName>, std::optional<Dwarf_Die>> definitions_;
    std::map<std::pair<TypeHandle, std::uint64_t>, std::optional<DerivedClass>> derivedClasses_;
    std::unordered_map<const DataSymbol*, std::string> variableNames_;
    std::unordered_map<const DataSymbol*, std::string> classNames_;
    std::unordered_map<std::uint64_t, std::string> functionNames_;  // by instruction
};

VariableNames::VariableNames(const ProcessImage& image, BinaryCache& binaries)
    : reader_(std::make_unique<Reader>(image, binaries)) {}

VariableNames::~VariableNames() = default;

PointerName VariableNames::ofRoot(const RootPlace& place) { return reader_->ofRoot(place); }

PointerName VariableNames::ofMember(const std::string& pointer, TypeHandle type,
                                    std::uint64_t vtable, std::uint64_t offset) {
    return reader_->ofMember(pointer, type, vtable, offset);
}

std::string VariableNames::classOf(std::uint64_t vtable) { return reader_->classOf(vtable); }

}  // namespace tidemark::server
