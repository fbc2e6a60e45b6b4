// The "npu" device: its memory, and the hooks by which torch finds it.
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <cstring>
#include <map>
#include <mutex>

#include "model/host.h"

namespace npu_model {
namespace {

constexpr auto kType = c10::DeviceType::PrivateUse1;
c10::Device only_device() { return {kType, 0}; }

struct DeviceAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes ? npu_model_allocate(bytes) : nullptr;
    TORCH_CHECK(data || !bytes, "the NPU model cannot allocate ", bytes, " bytes");
    return {data, data, npu_model_free, only_device()};
  }
  c10::DeleterFnPtr raw_deleter() const override { return npu_model_free; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
    npu_model_mark_written(to, bytes);
  }
};

struct PinnedAllocator final : c10::Allocator {
  static PinnedAllocator& get() {
    static auto& allocator = *new PinnedAllocator;
    return allocator;
  }
  c10::DataPtr allocate(size_t bytes) override {
    c10::DataPtr memory = c10::GetDefaultCPUAllocator()->allocate(bytes + 1);
    char* data = static_cast<char*>(memory.get());
    std::lock_guard lock(mutex);
    blocks.emplace(data, std::pair(std::move(memory), bytes));
    return {data, data, release, c10::Device(c10::kCPU)};
  }
  static void release(void* data) {
    std::lock_guard lock(get().mutex);
    get().blocks.erase(static_cast<char*>(data));
  }
  bool holds(const char* data) {
    std::lock_guard lock(mutex);
    auto block = blocks.upper_bound(data);
    if (block == blocks.begin()) return false;
    --block;
    return data <= block->first + block->second.second;
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
  }

  std::mutex mutex;
  std::map<const char*, std::pair<c10::DataPtr, size_t>> blocks;
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  at::Device getDeviceFromPtr(void*) const override { return only_device(); }
  bool isPinnedPtr(const void* data) const override {
    return PinnedAllocator::get().holds(static_cast<const char*>(data));
  }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &PinnedAllocator::get(); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    TORCH_CHECK(storage.resizable(), "this storage cannot be resized");
    c10::DataPtr data = storage.allocator()->allocate(bytes);
    const size_t kept = std::min(bytes, storage.nbytes());
    if (kept) storage.allocator()->copy_data(data.get(), storage.data(), kept);
    storage.set_data_ptr_noswap(std::move(data));
    storage.set_nbytes(bytes);
  }
};

// One device with one stream, on which everything has always finished.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kType; }
  c10::Device exchangeDevice(c10::Device device) const override {
    setDevice(device);
    return only_device();
  }
  c10::Device getDevice() const override { return only_device(); }
  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device.index() <= 0, "the NPU model has only npu:0, not ", device);
  }
  void uncheckedSetDevice(c10::Device) const noexcept override {}
  c10::Stream getStream(c10::Device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, only_device());
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream getNewStream(c10::Device device, int) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
  void destroyEvent(void*, c10::DeviceIndex) const noexcept override {}
  bool queryStream(const c10::Stream&) const override { return true; }
  void synchronizeStream(const c10::Stream&) const override {}
  void synchronizeDevice(c10::DeviceIndex) const override {}
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

[[maybe_unused]] const bool kRegistered = [] {
  c10::SetAllocator(kType, new DeviceAllocator);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

}  // namespace
}  // namespace npu_model
