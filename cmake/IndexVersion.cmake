# Writes OUTPUT, a source file that defines kIndexVersion as a hash of the files in SOURCES.
foreach(source ${SOURCES})
    file(SHA256 ${source} hash)
    string(APPEND hashes ${hash})
endforeach()
string(SHA256 version "${hashes}")
string(SUBSTRING ${version} 0 16 version)
file(WRITE ${OUTPUT} "#include <cstdint>
namespace tidemark::server {
extern const std::uint64_t kIndexVersion = 0x${version};
}
")
