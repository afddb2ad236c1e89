#include "server/query/torch_frames.hpp"

#include "server/base/words.hpp"

namespace tidemark::server {
namespace {

constexpr std::string_view kOperatorPrefix = "at::_ops::";
constexpr std::string_view kOperatorSuffix = "::call";
constexpr std::string_view kNodeSuffix = "::apply";

// Function<T>::apply is the forward pass of a function that the user defined.
bool isAutogradNode(std::string_view function) {
    return function.starts_with("torch::autograd::") && function.ends_with(kNodeSuffix) &&
           function != "torch::autograd::Function::apply";
}

bool isDispatchedOperator(std::string_view function) {
    return function.starts_with(kOperatorPrefix) && function.ends_with(kOperatorSuffix);
}

bool isOperator(std::string_view function) {
    return isDispatchedOperator(function) || function.starts_with("at::native::");
}

}  // namespace

bool isInTorch(std::string_view function) {
    return startsWithAny(function, {"at::", "c10::", "torch::", "at_npu::", "c10_npu::"});
}

bool isTorchPlumbing(std::string_view function) {
    if (function == "gather_with_cpp" || startsWithAny(function, {"aten::empty", "aten::resize_"}))
        return true;
    if (!isInTorch(function)) return false;
    return function.ends_with("::redispatch") || function.ends_with("gather_with_cpp") ||
           function.find("Allocator") != function.npos ||
           function.find("::set_output_") != function.npos ||
           startsWithAny(function, {"torch::unwind::",
                                    "torch::CapturedTraceback",
                                    "torch::cuda::gather",
                                    "torch::ADInplaceOrView::",
                                    "torch::autograd::VariableType::",
                                    "torch::autograd::Node::operator",
                                    "torch::autograd::Engine::thread_",
                                    "torch::autograd::python::PythonEngine::",
                                    "c10::",
                                    "c10_npu::",
                                    "at::detail::",
                                    "at::impl::",
                                    "at::meta::",
                                    "at::TensorIterator",
                                    "at::wrapper_",
                                    "at::create_out",
                                    "at::resize_out",
                                    "at::maybe_create_proxy",
                                    "at::empty",
                                    "at::native::empty",
                                    "at::native::new_empty",
                                    "at::native::resize_",
                                    "at::_ops::empty",
                                    "at::_ops::new_empty",
                                    "at::_ops::resize_"});
}

std::string shortTorchName(std::string function) {
    if (isDispatchedOperator(function) &&
        function.size() > kOperatorPrefix.size() + kOperatorSuffix.size()) {
        function.resize(function.size() - kOperatorSuffix.size());
        return "aten::" + function.substr(kOperatorPrefix.size());
    }
    if (!isAutogradNode(function)) return function;
    function.resize(function.size() - kNodeSuffix.size());
    return function.substr(function.rfind(':') + 1);
}

// Operators call one another, and it is the outermost that the program asked for.
std::optional<std::size_t> torchHeadline(std::span<const std::string> functions) {
    std::optional<std::size_t> outermost;
    std::optional<std::size_t> maker;  // of an empty tensor
    bool isFromPython = false;
    bool hasOtherName = false;
    for (std::size_t index = 0; index < functions.size(); ++index) {
        const std::string& function = functions[index];
        if (isAutogradNode(function)) return index;
        const bool isTelling = !function.empty() && !isTorchPlumbing(function);
        if (isOperator(function)) (isTelling ? outermost : maker) = index;
        if (!maker && function.starts_with("at::detail::empty")) maker = index;
        isFromPython = isFromPython || function.starts_with("torch::autograd::THPVariable");
        hasOtherName = hasOtherName || isTelling;
    }
    if (outermost) return outermost;
    // An extension that makes an empty tensor says more than that, and the interpreter says less.
    return hasOtherName && !isFromPython ? std::nullopt : maker;
}

}  // namespace tidemark::server
