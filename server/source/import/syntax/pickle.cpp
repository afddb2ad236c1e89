// The opcodes are those of Python's `pickletools`.
#include "server/source/import/syntax/pickle.hpp"

#include <algorithm>
#include <bit>

#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

enum class Op : unsigned char {
    Mark = '(',
    EmptyTuple = ')',
    Stop = '.',
    Pop = '0',
    PopMark = '1',
    Duplicate = '2',
    Bytes4 = 'B',
    Bytes1 = 'C',
    Float = 'G',
    Int4 = 'J',
    Int1 = 'K',
    Int2 = 'M',
    None = 'N',
    String4 = 'T',
    String1 = 'U',
    Unicode4 = 'X',
    EmptyList = ']',
    Append = 'a',
    Global = 'c',
    Dict = 'd',
    Appends = 'e',
    Get1 = 'h',
    Instance = 'i',
    Get4 = 'j',
    List = 'l',
    Put1 = 'q',
    Put4 = 'r',
    SetItem = 's',
    Tuple = 't',
    SetItems = 'u',
    EmptyDict = '}',
    Protocol = 0x80,
    Tuple1 = 0x85,
    Tuple2 = 0x86,
    Tuple3 = 0x87,
    True = 0x88,
    False = 0x89,
    Long1 = 0x8a,
    Long4 = 0x8b,
    Unicode1 = 0x8c,
    Unicode8 = 0x8d,
    Bytes8 = 0x8e,
    EmptySet = 0x8f,
    AddItems = 0x90,
    FrozenSet = 0x91,
    StackGlobal = 0x93,
    Memoize = 0x94,
    Frame = 0x95,
    ByteArray8 = 0x96,
};

constexpr int kOldestProtocol = 2;
constexpr int kNewestProtocol = 5;
constexpr std::size_t kNameBytes = 256;
constexpr Tree::Id kUnset = ~Tree::Id{0};

class Unpickler {
public:
    using Kind = Tree::Kind;

    Unpickler(Input& input, Tree& tree) : input_(input), bytes_(input.bytes()), tree_(tree) {}

    Tree::Id run() {
        for (;;) {
            input_.setPosition({"byte", bytes_.offset()});
            const auto op = static_cast<Op>(number(1));
            if (op == Op::Stop) return top();
            if (!pushScalar(op) && !buildContainer(op)) manageStack(op);
            checkMemory();
        }
    }

private:
    void checkMemory() const {
        const std::uint64_t allowed =
            std::min(kMaxPickleMemory, kPickleMemory.after(bytes_.offset()));
        if (tree_.bytes() + (stack_.size() + memo_.size()) * sizeof(Tree::Id) > allowed)
            failAtLimit(
                "the pickle",
                "{} MiB of memory, which is {} MiB plus {} times its size, and at most {} GiB",
                allowed >> 20, kPickleMemory.base >> 20, kPickleMemory.perByte,
                kMaxPickleMemory >> 30);
    }

    bool pushScalar(Op op) {
        const Tree::Id value = scalar(op);
        if (value != kUnset) stack_.push_back(value);
        return value != kUnset;
    }

    Tree::Id scalar(Op op) {
        switch (op) {
            case Op::None: return Tree::kNull;
            case Op::True: return tree_.addNumber(Kind::Boolean, 1);
            case Op::False: return tree_.addNumber(Kind::Boolean, 0);
            case Op::Int1: return tree_.addNumber(Kind::Unsigned, number(1));
            case Op::Int2: return tree_.addNumber(Kind::Unsigned, number(2));
            case Op::Int4: return twosComplement(take(4));
            case Op::Long1: return twosComplement(take(number(1)));
            case Op::Long4: return twosComplement(take(number(4)));
            case Op::Float: {
                const auto value = std::bit_cast<double>(__builtin_bswap64(number(8)));
                return tree_.addText(Kind::Numeral, fmt::format("{}", value));
            }
            case Op::Unicode1:
            case Op::String1:
            case Op::Bytes1: return tree_.addText(Kind::Text, take(number(1)));
            case Op::Unicode4:
            case Op::String4:
            case Op::Bytes4: return tree_.addText(Kind::Text, take(number(4)));
            case Op::Unicode8:
            case Op::Bytes8:
            case Op::ByteArray8: return tree_.addText(Kind::Text, take(number(8)));
            case Op::Get1: return recall(number(1));
            case Op::Get4: return recall(number(4));
            case Op::Duplicate: return top();
            default: return kUnset;
        }
    }

    bool buildContainer(Op op) {
        switch (op) {
            case Op::EmptyList:
            case Op::EmptyTuple:
            case Op::EmptySet: gather(Kind::List, 0); break;
            case Op::EmptyDict: gather(Kind::Map, 0); break;
            case Op::Tuple1: gather(Kind::List, 1); break;
            case Op::Tuple2: gather(Kind::List, 2); break;
            case Op::Tuple3: gather(Kind::List, 3); break;
            case Op::Tuple:
            case Op::List:
            case Op::FrozenSet: gather(Kind::List, takeMark()); break;
            case Op::Dict: gather(Kind::Map, takeMark()); break;
            case Op::Append: extend(Kind::List, 1); break;
            case Op::Appends:
            case Op::AddItems: extend(Kind::List, takeMark()); break;
            case Op::SetItem: extend(Kind::Map, 2); break;
            case Op::SetItems: extend(Kind::Map, takeMark()); break;
            default: return false;
        }
        return true;
    }

    void manageStack(Op op) {
        switch (op) {
            case Op::Protocol:
                if (const std::uint64_t version = number(1); version > kNewestProtocol)
                    fail("pickle protocol {} is not known", version);
                return;
            case Op::Frame: number(8); return;
            case Op::Mark:
                if (marks_.size() == kMaxPickleDepth)
                    failAtLimit("the nesting of values", "{} levels", kMaxPickleDepth);
                return marks_.push_back(stack_.size());
            case Op::Pop: return drop(1);
            case Op::PopMark: return drop(takeMark());
            case Op::Put1: return remember(number(1));
            case Op::Put4: return remember(number(4));
            case Op::Memoize: return remember(memo_.size());
            case Op::Global:
            case Op::Instance: {
                const std::string_view lines = bytes_.ahead(kNameBytes).substr(0, kNameBytes);
                const std::string_view module = lines.substr(0, lines.find('\n'));
                const std::string_view rest =
                    lines.substr(std::min(module.size() + 1, lines.size()));
                refuseCode(module, rest.substr(0, rest.find('\n')));
            }
            case Op::StackGlobal:
                need(2);
                refuseCode(Value(tree_, stack_[stack_.size() - 2], "module").text(),
                           Value(tree_, top(), "name").text());
            default: fail("{:#04x} is no pickle opcode for plain data", static_cast<unsigned>(op));
        }
    }

    [[noreturn]] static void refuseCode(std::string_view module, std::string_view name) {
        fail(
            "the pickle names the Python code {}, which is never run; a memory snapshot holds "
            "only plain data",
            excerpt(fmt::format("{}.{}", module, name)));
    }

    std::string_view take(std::uint64_t count) {
        if (count > kMaxRecordBytes)
            failAtLimit(fmt::format("a value of {} bytes", count), "{} MiB", kMaxRecordBytes >> 20);
        const std::string_view ahead = bytes_.ahead(count);
        if (ahead.size() < count) fail("the pickle is cut short");
        bytes_.skip(count);
        return ahead.substr(0, count);
    }

    static std::uint64_t littleEndian(std::string_view bytes) {
        std::uint64_t value = 0;
        for (std::size_t index = bytes.size(); index-- > 0;)
            value = value << 8 | static_cast<unsigned char>(bytes[index]);
        return value;
    }

    std::uint64_t number(std::size_t bytes) { return littleEndian(take(bytes)); }

    Tree::Id twosComplement(std::string_view bytes) {
        const bool negative = !bytes.empty() && (bytes.back() & 0x80) != 0;
        if (bytes.size() == 9 && bytes.back() == 0) bytes.remove_suffix(1);
        if (bytes.size() > 8) return tree_.addText(Kind::Numeral, "over 64 bits");
        const std::uint64_t sign =
            negative && bytes.size() < 8 ? ~std::uint64_t{0} << (8 * bytes.size()) : 0;
        return tree_.addNumber(negative ? Kind::Signed : Kind::Unsigned,
                               littleEndian(bytes) | sign);
    }

    void need(std::size_t values) const {
        if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < values)
            fail("the pickle uses a value that it has not made");
    }

    Tree::Id top() const {
        need(1);
        return stack_.back();
    }

    void drop(std::size_t values) {
        need(values);
        stack_.resize(stack_.size() - values);
    }

    // Returns how many values lie above it.
    std::size_t takeMark() {
        if (marks_.empty()) fail("the pickle ends a group that it has not begun");
        const std::size_t values = stack_.size() - marks_.back();
        marks_.pop_back();
        return values;
    }

    void moveInto(Tree::Id container, std::size_t values) {
        need(values);
        if (tree_.kind(container) == Kind::Map && values % 2 != 0) fail("a key has no value");
        for (const Tree::Id item : std::span(stack_).last(values)) tree_.append(container, item);
        drop(values);
    }

    void gather(Kind kind, std::size_t values) {
        const Tree::Id container = tree_.addContainer(kind);
        moveInto(container, values);
        stack_.push_back(container);
    }

    void extend(Kind kind, std::size_t values) {
        need(values + 1);
        const Tree::Id container = stack_[stack_.size() - values - 1];
        if (tree_.kind(container) != kind) fail("the pickle adds items to the wrong kind of value");
        moveInto(container, values);
    }

    // Picklers number their memos in order, so each needs a byte of the file before it.
    void remember(std::uint64_t memo) {
        if (memo > bytes_.offset() || memo * sizeof(Tree::Id) > kMaxPickleMemory)
            fail("memo {} is out of range", memo);
        if (memo >= memo_.size()) memo_.resize(memo + 1, kUnset);
        memo_[memo] = top();
    }

    Tree::Id recall(std::uint64_t memo) const {
        if (memo >= memo_.size() || memo_[memo] == kUnset) fail("memo {} was never set", memo);
        return memo_[memo];
    }

    Input& input_;
    ByteQueue& bytes_;
    Tree& tree_;
    std::vector<Tree::Id> stack_;
    std::vector<std::size_t> marks_;
    std::vector<Tree::Id> memo_;
};

}  // namespace

bool startsLikePickle(std::string_view start) {
    return start.size() >= 2 && static_cast<Op>(start[0]) == Op::Protocol &&
           start[1] >= kOldestProtocol && start[1] <= kNewestProtocol;
}

Tree::Id readPickle(Input& input, Tree& tree) {
    const Tree::Id top = Unpickler(input, tree).run();
    input.bytes().ahead(1);  // has a compressed file's checksum checked
    input.setPosition({});
    return top;
}

}  // namespace tidemark::server::importing
