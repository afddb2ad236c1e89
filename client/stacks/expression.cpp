#include "client/stacks/expression.hpp"

#include <array>

namespace tidemark::client {
namespace {

class Evaluator {
public:
    Evaluator(const DwarfReader& expression, const Registers& registers, StackMemory& memory)
        : in_(expression), registers_(registers), memory_(memory) {}

    std::optional<std::uintptr_t> run(std::uintptr_t first) {
        push(first);
        while (!in_.empty()) execute(in_.byte());
        const std::uintptr_t result = pop();
        if (!in_.ok()) return std::nullopt;
        return result;
    }

private:
    using enum Operation;

    void execute(std::uint8_t code) {
        const unsigned literal = code - static_cast<unsigned>(FirstLiteral);
        const unsigned number = code - static_cast<unsigned>(FirstRegister);
        if (literal < 32) return push(literal);
        if (number < kRegisterCount) return push(registers_[number] + in_.signedLeb());
        switch (const auto operation = static_cast<Operation>(code)) {
            case Nop: break;
            case Const1u: return push(in_.byte());
            case Const1s: return push(std::int64_t{in_.fixed<std::int8_t>()});
            case Const2u: return push(in_.fixed<std::uint16_t>());
            case Const2s: return push(in_.fixed<std::int16_t>());
            case Const4u: return push(in_.fixed<std::uint32_t>());
            case Const4s: return push(in_.fixed<std::int32_t>());
            case Const8u:
            case Const8s: return push(in_.fixed<std::uint64_t>());
            case ConstU: return push(in_.unsignedLeb());
            case ConstS: return push(in_.signedLeb());
            default: return unary(operation, pop());
        }
    }

    void unary(Operation operation, std::uintptr_t top) {
        switch (operation) {
            case Drop: break;
            case Dup: return push(top, top);
            case Neg: return push(-top);
            case Not: return push(~top);
            case PlusConst: return push(top + in_.unsignedLeb());
            case Deref: return memory_.read(top, top) ? push(top) : in_.fail();
            default: return binary(operation, pop(), top);
        }
    }

    void binary(Operation operation, std::uintptr_t left, std::uintptr_t right) {
        const auto order = static_cast<std::intptr_t>(left) <=> static_cast<std::intptr_t>(right);
        switch (operation) {
            case Over: return push(left, right, left);
            case Swap: return push(right, left);
            case And: return push(left & right);
            case Or: return push(left | right);
            case Xor: return push(left ^ right);
            case Plus: return push(left + right);
            case Minus: return push(left - right);
            case Mul: return push(left * right);
            case Shl: return push(right < 64 ? left << right : 0);
            case Shr: return push(right < 64 ? left >> right : 0);
            case Eq: return push(std::is_eq(order));
            case Ne: return push(std::is_neq(order));
            case Ge: return push(std::is_gteq(order));
            case Gt: return push(std::is_gt(order));
            case Le: return push(std::is_lteq(order));
            case Lt: return push(std::is_lt(order));
            default: return in_.fail();
        }
    }

    template <class... Values>
    void push(Values... values) {
        if (depth_ + sizeof...(values) > stack_.size()) return in_.fail();
        ((stack_[depth_++] = static_cast<std::uintptr_t>(values)), ...);
    }

    std::uintptr_t pop() {
        if (depth_ != 0) return stack_[--depth_];
        in_.fail();
        return 0;
    }

    DwarfReader in_;
    const Registers& registers_;
    StackMemory& memory_;
    std::array<std::uintptr_t, 16> stack_{};
    std::size_t depth_ = 0;
};

}  // namespace

std::optional<std::uintptr_t> evaluate(DwarfReader expression, std::uintptr_t cfa,
                                       const Registers& registers, StackMemory& memory) {
    return Evaluator(expression, registers, memory).run(cfa);
}

}  // namespace tidemark::client
