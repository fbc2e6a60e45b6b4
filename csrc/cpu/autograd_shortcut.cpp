// The operators' autograd is in Python. A CPU call with nothing to differentiate is spared the trip
// there and back, which costs more than a small call's arithmetic.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/GradMode.h>
#include <torch/library.h>

#include <algorithm>

namespace ascend_ragged::cpu {
namespace {

bool is_tracked(const c10::IValue& argument) {
  if (!argument.isTensor()) return false;
  const at::Tensor& tensor = argument.toTensor();
  return tensor.defined() &&
         ((tensor.requires_grad() && c10::GradMode::is_enabled()) || tensor._fw_grad(0).defined());
}

void skip_autograd_if_idle(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                           torch::jit::Stack* stack) {
  const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
  if (c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::FuncTorchDynamicLayerBackMode) ||
      std::any_of(arguments.begin(), arguments.end(), is_tracked)) {
    return op.callBoxedForDispatchKey(c10::DispatchKey::Autograd, *stack);
  }
  const at::AutoDispatchBelowAutograd below_autograd;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

}  // namespace

// The schemas are all defined before this library loads.
TORCH_LIBRARY_IMPL(ascend_ragged, AutogradCPU, library) {
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (name.getNamespace() == "ascend_ragged" &&
        dispatcher.findOp(name)->hasKernelForDispatchKey(c10::DispatchKey::Autograd)) {
      library.impl(name.name.c_str(),
                   torch::CppFunction::makeFromBoxedFunction<&skip_autograd_if_idle>());
    }
  }
}

}  // namespace ascend_ragged::cpu
