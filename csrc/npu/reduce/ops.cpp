// The reductions and their gradient on an NPU.
#include <cmath>

#include "aclrtlaunch_ragged_reduce.h"
#include "aclrtlaunch_ragged_spread.h"
#include "csrc/guards/reduce.h"
#include "csrc/npu/grouping/grouping.h"
#include "kernels/reduce/tiling.h"

namespace ascend_ragged::reduce {
namespace {

using grouping::Fold;

// Rows shaped like those of `like`, which fall into groups by an index, or by boundaries if the
// number of rows is given.
class GroupedRows {
 public:
  GroupedRows(npu::Call& call, const Tensor& like, const Tensor& given, std::optional<int64_t> rows,
              int64_t groups)
      : call_(call),
        like_(like),
        rows_(rows.value_or(given.numel())),
        groups_(groups),
        columns_(c10::multiply_integers(like.sizes().slice(1))),
        of_ptr_(rows) {
    npu::float_type(like.scalar_type());
    // The grouping's keys must be the ids themselves, and a copy holds its stride in 32 bits.
    REQUIRE(groups <= 1 << grouping::kKeyBits && columns_ < 1 << 30 &&
            rows_ <= grouping::kMaxEdges);
    ids_ = npu::row_major(given);
    if (!of_ptr_) return;
    grouping_ = grouping::survey(call, ids_, 0, rows_, rows_);
    ids_ = grouping::groups_of_rows(call, ids_, grouping_, rows_);
  }

  // An undefined `src` stands for ones.
  Tensor fold(const Tensor& src, Fold fold) {
    const at::ScalarType type = src.defined() ? src.scalar_type() : at::kFloat;
    const Tensor out = call_.empty(with_rows(like_, groups_), type)
                           .fill_(fold == Fold::kLogSumExp ? -INFINITY : 0);
    if (out.numel() == 0 || (rows_ == 0 && !of_ptr_)) return out;
    auto args = describe<ReduceLaunch>(src, out);
    args.grouping =
        of_ptr_ ? grouping_ : call_.dense(grouping::group_by_index(call_, ids_, groups_));
    args.of_ptr = of_ptr_;
    args.fold = fold;
    const grouping::WalkPlan sizes = plan(call_.chip(), args);
    args.partials = call_.workspace(sizes.partial_bytes);
    args.seams = call_.workspace(sizes.seam_bytes);
    grouping::walk(call_, aclrtlaunch_ragged_reduce, sizes.cores, sizes.seam_cores, args);
    return out;
  }

  Tensor spread(const Tensor& src, Combine combine, const Tensor& table) {
    const bool by_group = combine == Combine::kOver;
    const int64_t rows = by_group ? groups_ : rows_;
    const Tensor out = call_.empty(with_rows(like_, rows), table.scalar_type());
    if (out.numel() == 0) return out;
    auto args = describe<SpreadLaunch>(src, out);
    if (by_group) args.ids = nullptr;
    args.rows = rows;
    args.table = call_.dense(table);
    args.combine = combine;
    const int64_t cores = plan(call_.chip(), args);
    call_.launch(aclrtlaunch_ragged_spread, cores, args);
    return out;
  }

 private:
  template <typename Launch>
  Launch describe(const Tensor& src, const Tensor& out) const {
    return {.src = src.defined() ? call_.dense(src) : nullptr,
            .ids = npu::address(ids_),
            .out = npu::address(out),
            .rows = rows_,
            .groups = groups_,
            .columns = columns_,
            .id_bytes = static_cast<int32_t>(ids_.element_size()),
            .type = npu::float_type(out.scalar_type())};
  }

  npu::Call& call_;
  const Tensor& like_;
  const int64_t rows_, groups_, columns_;
  const bool of_ptr_;
  Tensor ids_;
  void* grouping_ = nullptr;
};

// The two lists are in the same order.
Fold fold_named(std::string_view name) { return static_cast<Fold>(guards::reduction(name)); }

Tensor graph_reduce(const Tensor& src, const Tensor& index, int64_t nodes, std::string_view name) {
  guards::graph_reduce(src, index, nodes);
  npu::Call call("graph_reduce", src);
  return GroupedRows(call, src, index, std::nullopt, nodes).fold(src, fold_named(name));
}

Tensor segment_reduce(const Tensor& src, const Tensor& ptr, std::string_view name) {
  guards::segment_reduce(src, ptr);
  npu::Call call("segment_reduce", src);
  return GroupedRows(call, src, ptr, src.size(0), ptr.numel() - 1).fold(src, fold_named(name));
}

// Each row has a weight, and gets that share of its group's gradient.
Tensor reduce_grad(const Tensor& grad, const Tensor& groups, std::optional<int64_t> rows,
                   const OptionalTensor& src, const OptionalTensor& out, std::string_view name,
                   const OptionalTensor& slots, const OptionalTensor& ptr) {
  const Reduce reduce = guards::reduction(name);
  guards::reduce_grad(grad, groups, rows, src, out, reduce, slots, ptr);
  npu::Call call("the gradient of a reduction", grad);
  GroupedRows grouped(call, grad, groups, rows, grad.size(0));
  if (reduce == Reduce::kSum) return grouped.spread({}, Combine::kTake, grad);

  const Combine weigh = reduce == Reduce::kLogSumExp ? Combine::kExpOfDifference : Combine::kEquals;
  const Tensor weights =
      src ? grouped.spread(src->to(at::kFloat), weigh, out->to(at::kFloat)) : Tensor();
  const Tensor totals = grouped.fold(weights, Fold::kSum);
  const Tensor factors = grouped.spread(grad.to(at::kFloat), Combine::kOver, totals);
  if (!src) return grouped.spread({}, Combine::kTake, factors.to(grad.scalar_type()));
  const Combine scale = reduce == Reduce::kLogSumExp ? Combine::kTimesUnlessZero : Combine::kTimes;
  return grouped.spread(weights, scale, factors).to(grad.scalar_type());
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("graph_reduce", graph_reduce);
  m.impl("segment_reduce", segment_reduce);
  m.impl("_reduce_grad", reduce_grad);
}

}  // namespace ascend_ragged::reduce
