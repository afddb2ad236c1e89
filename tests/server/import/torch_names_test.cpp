// Which frame names a stack of PyTorch's allocator. The stacks have the shapes of real snapshots'.
#include "imports.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::test {
namespace {

using Names = std::vector<std::string>;

std::string rowFor(const Names& callers, const std::string& pythonFile = "") {
    Names names{"torch::unwind::unwind()",
                "torch::CapturedTraceback::gather(bool, bool, bool)",
                "torch::cuda::(anonymous namespace)::gather_with_cpp()",
                "c10::cuda::CUDACachingAllocator::Native::DeviceCachingAllocator::malloc(int)",
                "at::TensorBase at::detail::_empty_generic<long>(c10::ArrayRef<long>)",
                "at::detail::empty_cuda(c10::ArrayRef<long>)"};
    names.insert(names.end(), callers.begin(), callers.end());
    std::vector<server::SourceFrame> frames;
    for (const std::string& name : names) frames.push_back({name});
    if (!pythonFile.empty())
        frames.push_back(
            {.function = "forward", .file = pythonFile, .offset = protocol::kSourceOffset});
    return server::shortFunction(frames[server::headlineFrame(frames)]);
}

Names operator+(Names inner, const Names& outer) {
    inner.insert(inner.end(), outer.begin(), outer.end());
    return inner;
}

const Names kMultiply{
    "at::(anonymous namespace)::create_out(c10::ArrayRef<long>)",
    "at::(anonymous namespace)::structured_mul_out_functional::set_output_raw_strided(long)",
    "at::TensorIteratorBase::build(at::TensorIteratorConfig&)",
    "at::(anonymous namespace)::wrapper_CUDA_mul_Tensor(at::Tensor const&)",
    "c10::impl::wrap_kernel_functor_unboxed_<c10::impl::detail::Wrap<at::Tensor (int)> >::call()",
    "at::_ops::mul_Tensor::redispatch(c10::DispatchKeySet)",
    "torch::autograd::VariableType::(anonymous namespace)::mul_Tensor(c10::DispatchKeySet)",
    "at::_ops::mul_Tensor::call(at::Tensor const&)"};
const Names kEmpty{"at::native::empty_cuda(c10::ArrayRef<long>)", "??",
                   "at::_ops::empty_memory_format::call(c10::ArrayRef<c10::SymInt>)"};
const Names kEngine{"torch::autograd::Engine::evaluate_function(torch::autograd::Node*)",
                    "torch::autograd::Engine::thread_main()", "execute_native_thread_routine"};

TEST(TorchNames, ABackwardPassIsNamedAfterItsAutogradNode) {
    const Names node{"torch::autograd::generated::details::pow_backward(at::Tensor)",
                     "torch::autograd::generated::PowBackward0::apply(std::vector<at::Tensor>&&)",
                     "torch::autograd::Node::operator()(std::vector<at::Tensor>&&)"};
    EXPECT_EQ(rowFor(kMultiply + node + kEngine), "PowBackward0");
    EXPECT_EQ(rowFor(kEmpty + Names{"torch::autograd::AccumulateGrad::apply()"} + kEngine),
              "AccumulateGrad");
    // The engine itself adds gradients up, and a stripped library's nodes have no names.
    EXPECT_EQ(rowFor(kMultiply + Names{"??"} + kEngine), "aten::mul_Tensor");
    EXPECT_EQ(rowFor(Names{"at::native::relu_backward()"} + kEngine), "at::native::relu_backward");
}

TEST(TorchNames, AForwardPassIsNamedAfterTheOperatorThatWasCalled) {
    const Names python{"torch::autograd::THPVariable_linear(_object*)", "cfunction_call"};
    const Names linear{"at::native::linear(at::Tensor const&)", "at::_ops::linear::call()"};
    EXPECT_EQ(rowFor(kMultiply + linear + python), "aten::linear");
    EXPECT_EQ(rowFor(kMultiply + Names{"Net::forward()", "main"}), "aten::mul_Tensor");
    EXPECT_EQ(rowFor(kEmpty + python), "aten::empty_memory_format");
    EXPECT_EQ(rowFor(kEmpty + Names{"mha_fwd(at::Tensor&)"} + python), "mha_fwd");
    EXPECT_EQ(rowFor(kMultiply + linear + python, "model.py"), "forward");
}

TEST_F(ImportTest, NamesTheRowsOfASnapshotWithNoPythonFrames) {
    pickled(R"(
def block(*names):
    names = ('torch::unwind::unwind()', 'at::detail::empty_cuda()') + names
    return dict(size=512, state='active_allocated', frames=[dict(filename='??', line=0, name=n) for n in names])
value = [dict(address=4096, total_size=1024, blocks=[
    block('at::_ops::mm::call()', 'torch::autograd::generated::MmBackward0::apply()'),
    block('at::native::relu()')])])");
    const std::string report = answerTo("report made");
    EXPECT_THAT(report, ::testing::AllOf(HasSubstr(" MmBackward0"), HasSubstr(" at::native::relu"),
                                         Not(HasSubstr("unwind"))));
}

}  // namespace
}  // namespace tidemark::test
