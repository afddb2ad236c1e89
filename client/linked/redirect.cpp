#include "client/linked/redirect.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <cstring>

#include "client/stacks/earlier_call.hpp"
#include "client/stacks/machine.hpp"

namespace tidemark::client {
namespace {

class LoadedBinary {
public:
    explicit LoadedBinary(const dl_phdr_info& info)
        : base_(info.dlpi_addr), headers_(info.dlpi_phdr, info.dlpi_phnum) {
        for (const Elf64_Phdr& header : headers_)
            if (header.p_type == PT_DYNAMIC) dynamic_ = at<Elf64_Dyn>(header.p_vaddr);
    }

    // The calls that it makes through its table of addresses.
    void redirectCallsOut(std::span<const CallRedirection> redirections) const {
        if (dynamic_ == nullptr || isOwnLibrary()) return;
        const auto* const symbols = table<Elf64_Sym>(DT_SYMTAB);
        const auto* const names = table<char>(DT_STRTAB);
        // Relative relocations come first, and are most of them.
        for (const std::span<const Elf64_Rela> relocations :
             {relocationsIn(DT_RELA, DT_RELASZ).subspan(valueOf(DT_RELACOUNT)),
              relocationsIn(DT_JMPREL, DT_PLTRELSZ)})
            for (const Elf64_Rela& relocation : relocations) {
                const auto type = ELF64_R_TYPE(relocation.r_info);
                if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
                const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
                if (symbol.st_shndx != SHN_UNDEF) continue;
                for (const CallRedirection& redirection : redirections)
                    if (std::strcmp(names + symbol.st_name, redirection.name) == 0)
                        overwrite(base_ + relocation.r_offset,
                                  reinterpret_cast<std::uintptr_t>(redirection.replacement));
            }
    }

    // If `symbol` is one of this binary's, the loader finds the replacement under it from now on.
    void redefine(const Elf64_Sym& symbol, void* replacement) const {
        overwrite(reinterpret_cast<std::uintptr_t>(&symbol.st_value),
                  reinterpret_cast<std::uintptr_t>(replacement) - base_);
    }

private:
    template <class T>
    const T* at(std::uintptr_t offset) const {
        return reinterpret_cast<const T*>(base_ + offset);
    }

    bool isOwnLibrary() const {
        return ownLibrary().contains(reinterpret_cast<std::uintptr_t>(dynamic_));
    }

    std::uint64_t valueOf(Elf64_Sxword tag) const {
        for (const Elf64_Dyn* entry = dynamic_; entry->d_tag != DT_NULL; ++entry)
            if (entry->d_tag == tag) return entry->d_un.d_val;
        return 0;
    }

    // The loader has made these offsets into addresses, unless the section is read-only.
    template <class T>
    const T* table(Elf64_Sxword tag) const {
        const std::uint64_t value = valueOf(tag);
        return at<T>(value < base_ ? value : value - base_);
    }

    std::span<const Elf64_Rela> relocationsIn(Elf64_Sxword tag, Elf64_Sxword sizeTag) const {
        return {table<Elf64_Rela>(tag), valueOf(sizeTag) / sizeof(Elf64_Rela)};
    }

    // PROT_NONE if the address is not in this binary.
    int protectionAt(std::uintptr_t address) const {
        int protection = PROT_NONE;
        for (const Elf64_Phdr& header : headers_) {
            const std::uintptr_t begin = base_ + header.p_vaddr;
            const std::uintptr_t end = begin + header.p_memsz;
            if (header.p_type == PT_GNU_RELRO &&
                AddressRange{pageOf(begin), pageOf(end)}.contains(address))
                return PROT_READ;
            if (header.p_type == PT_LOAD && AddressRange{begin, end}.contains(address))
                protection = PROT_READ | ((header.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                             ((header.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
        }
        return protection;
    }

    void overwrite(std::uintptr_t address, std::uintptr_t word) const {
        const int protection = protectionAt(address);
        void* const page = reinterpret_cast<void*>(pageOf(address));
        if (protection == PROT_NONE || mprotect(page, kPageSize, protection | PROT_WRITE) != 0)
            return;
        __atomic_store_n(reinterpret_cast<std::uintptr_t*>(address), word, __ATOMIC_RELEASE);
        mprotect(page, kPageSize, protection);
    }

    std::uintptr_t base_;
    std::span<const Elf64_Phdr> headers_;
    const Elf64_Dyn* dynamic_ = nullptr;
};

template <class Visit>
void forEachBinary(Visit visit) {
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t /*size*/, void* visitor) {
            (*static_cast<Visit*>(visitor))(LoadedBinary(*info));
            return 0;
        },
        &visit);
}

// Null if another name for the same function is found first.
const Elf64_Sym* symbolOf(void* function, const char* name) {
    Dl_info found{};
    void* symbol = nullptr;
    dladdr1(function, &found, &symbol, RTLD_DL_SYMENT);
    const bool isNamed = found.dli_sname != nullptr && std::strcmp(found.dli_sname, name) == 0;
    return isNamed ? static_cast<const Elf64_Sym*>(symbol) : nullptr;
}

void redirectLaterBinaries(const CallRedirection& redirection) {
    void* original = dlsym(RTLD_DEFAULT, redirection.name);
    const Elf64_Sym* symbol = symbolOf(original, redirection.name);
    // An executable that takes the function's address has a stub, which leads through its table.
    if (symbol != nullptr && symbol->st_shndx == SHN_UNDEF) {
        original = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), redirection.name);
        symbol = symbolOf(original, redirection.name);
    }
    __atomic_store_n(redirection.original, original, __ATOMIC_RELEASE);
    if (symbol == nullptr || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return;
    forEachBinary(
        [&](const LoadedBinary& binary) { binary.redefine(*symbol, redirection.replacement); });
}

}  // namespace

void redirectCalls(std::span<const CallRedirection> redirections) {
    for (const CallRedirection& redirection : redirections) redirectLaterBinaries(redirection);
    forEachBinary([=](const LoadedBinary& binary) { binary.redirectCallsOut(redirections); });
}

}  // namespace tidemark::client
