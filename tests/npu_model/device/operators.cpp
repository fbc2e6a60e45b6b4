// Built-in operators on the "npu" device: allocation, views and copies, and the CPU for the rest.
#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <torch/library.h>

#include <atomic>
#include <mutex>

#include "model/host.h"

namespace npu_model {
namespace {

using at::Tensor;
using std::optional;

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

std::atomic<int64_t> host_syncs{0};
std::mutex log_mutex;
int recorders = 0;
std::string op_log;  // One name a line, kept only while someone records.

// The copies that the CPU fallback makes would not happen on a device, so they are not counted.
thread_local int emulating = 0;
struct Emulation {
  Emulation() { ++emulating; }
  ~Emulation() { --emulating; }
};

void count_host_sync() { host_syncs += !emulating; }

void log_op(const std::string& name) {
  std::lock_guard lock(log_mutex);
  if (recorders && !emulating) op_log += name + "\n";
}

c10::Allocator* allocator() { return c10::GetAllocator(c10::DeviceType::PrivateUse1); }

Tensor empty(at::IntArrayRef size, optional<at::ScalarType> dtype, optional<at::Layout>,
             optional<at::Device>, optional<bool>, optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, allocator(), kKeys, c10::dtype_or_default(dtype), format);
}

Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride, optional<at::ScalarType> dtype,
                     optional<at::Layout>, optional<at::Device>, optional<bool>) {
  return at::detail::empty_strided_generic(size, stride, allocator(), kKeys,
                                           c10::dtype_or_default(dtype));
}

void grow_storage(const Tensor& tensor) {
  const size_t bytes = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(),
                                                        tensor.itemsize(), tensor.storage_offset());
  if (bytes > tensor.storage().nbytes())
    at::detail::getPrivateUse1Hooks().resizePrivateUse1Bytes(tensor.storage(), bytes);
}

const Tensor& resize(const Tensor& self, at::IntArrayRef size, optional<at::MemoryFormat> format) {
  if (self.sizes() != size) self.unsafeGetTensorImpl()->set_sizes_contiguous(size);
  if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  grow_storage(self);
  return self;
}

Tensor& set_storage(Tensor& self, at::Storage storage, int64_t offset, at::IntArrayRef size,
                    at::IntArrayRef stride) {
  c10::TensorImpl* impl = self.unsafeGetTensorImpl();
  impl->set_storage_keep_dtype(std::move(storage));
  impl->set_storage_offset(offset);
  stride.size() == size.size() ? impl->set_sizes_and_strides(size, stride)
                               : impl->set_sizes_contiguous(size);
  grow_storage(self);
  return self;
}

// The same memory as a CPU tensor, valid while `tensor` lives.
Tensor on_host(const Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  c10::Storage storage(c10::Storage::use_byte_size_t(), tensor.storage().nbytes(),
                       c10::DataPtr(tensor.storage().mutable_data(), c10::Device(c10::kCPU)));
  Tensor alias = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
  alias.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                     tensor.storage_offset());
  alias._set_conj(tensor.is_conj());
  alias._set_neg(tensor.is_neg());
  return alias;
}

void mark_written(const Tensor& tensor) {
  if (tensor.is_cpu() || tensor.numel() == 0) return;
  if (tensor.is_non_overlapping_and_dense())
    return npu_model_mark_written(tensor.const_data_ptr(), tensor.nbytes());
  npu_model_mark_written(
      tensor.const_data_ptr(),
      at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize()));
}

bool is_pinned(const Tensor& tensor) {
  return at::detail::getPrivateUse1Hooks().isPinnedPtr(tensor.storage().data());
}

Tensor copy_from(const Tensor& source, const Tensor& target, bool non_blocking) {
  log_op("aten::copy_");
  // An upload from pageable memory blocks whatever the caller asks for.
  if (target.is_cpu() || (source.is_cpu() && !(non_blocking && is_pinned(source))))
    count_host_sync();
  on_host(target).copy_(on_host(source));
  mark_written(target);
  return target;
}

Tensor copy_from_and_resize(const Tensor& source, const Tensor& target) {
  if (target.sizes() != source.sizes()) target.resize_(source.sizes());
  return copy_from(source, target, false);
}

at::Scalar read_scalar(const Tensor& self) {
  count_host_sync();
  return on_host(self).item();
}

void record_stream(Tensor&, at::Stream) {}

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::string& name = op.schema().name();
  TORCH_CHECK_NOT_IMPLEMENTED(name.rfind("aten::", 0) == 0, name, " has no kernel for the NPU");
  log_op(name);
  const bool sized_by_data = op.hasTag(at::Tag::dynamic_output_shape) && name != "aten::index";
  if (sized_by_data || op.hasTag(at::Tag::data_dependent_output)) count_host_sync();
  Emulation emulation;
  at::native::cpu_fallback(op, stack);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("empty.memory_format", empty);
  m.impl("empty_strided", empty_strided);
  m.impl("resize_", resize);
  m.impl("set_.source_Storage_storage_offset", set_storage);
  m.impl("set_.source_Storage", static_cast<Tensor& (*)(Tensor&, at::Storage)>(at::native::set_));
  m.impl("set_.source_Tensor", at::native::set_tensor_);
  m.impl("as_strided", at::native::as_strided_tensorimpl);
  m.impl("view", at::native::view);
  m.impl("_reshape_alias", at::native::_reshape_alias);
  m.impl("unfold", at::native::unfold);
  m.impl("view_as_real", at::native::view_as_real);
  m.impl("view_as_complex", at::native::view_as_complex);
  m.impl("_copy_from", copy_from);
  m.impl("_copy_from_and_resize", copy_from_and_resize);
  m.impl("_local_scalar_dense", read_scalar);
  m.impl("record_stream", record_stream);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, m) {
  m.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
}

// Torch resolves a lazy view by a copy, so a copy must not wait for it to be resolved.
TORCH_LIBRARY_IMPL(aten, Negative, m) {
  m.impl("_copy_from", torch::CppFunction::makeFallthrough());
}
TORCH_LIBRARY_IMPL(aten, Conjugate, m) {
  m.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, m) { m.fallback(torch::CppFunction::makeFallthrough()); }

#pragma GCC visibility push(default)
extern "C" {

int64_t npu_model_host_syncs() { return host_syncs; }
void npu_model_synchronize() { count_host_sync(); }

// Returns the position in the log to give to `npu_model_end_log`.
int64_t npu_model_begin_log() {
  std::lock_guard lock(log_mutex);
  ++recorders;
  return op_log.size();
}

const char* npu_model_end_log(int64_t position) {
  static thread_local std::string names;
  std::lock_guard lock(log_mutex);
  names = op_log.substr(position);
  if (--recorders == 0) op_log.clear();
  return names.c_str();
}
}
#pragma GCC visibility pop

}  // namespace npu_model
