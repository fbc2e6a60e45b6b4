// edge_aggregate, into a result that is already zero. Cores take strips of edges in the order of
// their targets; a second launch adds up the targets at the strips' ends. No atomics.
#include "../grouping/findings.h"
#include "messages.h"
#include "node_sums.h"

namespace ascend_ragged::device {

__aicore__ inline void add_tile(NodeSums& sums, const MessageTile& tile, const Ub<float>& products,
                                int32_t pitch) {
  WordReader targets(tile.targets);
  int32_t target = targets.at(tile.first);
  for (int32_t begin = 0, end = 1; end <= tile.edges; ++end) {
    const int32_t next = end < tile.edges ? targets.at(tile.first + end) : kNoTarget - 1;
    if (next == target) continue;
    sums.add(target, products[begin * pitch], end - begin);
    begin = end;
    target = next;
  }
}

__aicore__ inline void sum_strips(TPipe& pipe, const AggregateArguments& args) {
  BusyLines busy(pipe);
  Messages messages(pipe, busy, args);
  NodeSums sums(pipe, args);
  const Ub<int32_t> seam = scratch<int32_t>(pipe, kBlockWords);
  const int64_t strips = args.strips();
  for (int64_t item = AscendC::GetBlockIdx(); item < strips * args.features.chunks();
       item += AscendC::GetBlockNum()) {
    const int64_t strip = item % strips, begin = strip * args.strip_edges;
    const int64_t end = smaller(begin + args.strip_edges, args.edges);
    const Chunk chunk = args.features.chunk(item / strips);
    const int32_t first_target = messages.target_at(begin),
                  last_target = messages.target_at(end - 1);
    messages.start(chunk, begin, end);
    sums.start(chunk, first_target, last_target);
    MessageTile tile;
    do {
      messages.prepare_ids();
      if (tile.edges > 0) messages.multiply(tile);
      const MessageTile next = messages.fetch();
      if (tile.edges > 0)
        add_tile(sums, tile, messages.products(), args.features.pitch_for(chunk.columns()));
      tile = next;
    } while (tile.edges > 0);
    sums.finish(args.partial(item / strips, 2 * strip));
    if (item >= strips) continue;
    seam.SetValue(0, first_target);
    seam.SetValue(1, last_target);
    store_from_scalar(global<int32_t>(args.seams)[2 * strip], seam, 2);
  }
}

// Slots with the same target lie side by side, and whoever has the first of them sums them all.
__aicore__ inline void sum_seams(TPipe& pipe, const AggregateArguments& args) {
  const int32_t widest = args.features.widest_pitch();
  NodeSums sums(pipe, args);
  IdWindow targets(pipe, Integers(args.seams, 4));
  const Ub<float> rows = scratch<float>(pipe, args.tile_edges * widest);
  const Ub<float> part = scratch<float>(pipe, widest), total = scratch<float>(pipe, widest);
  const int64_t slots = 2 * args.strips(), items = slots * args.features.chunks();
  const int64_t core = AscendC::GetBlockIdx(), cores = AscendC::GetBlockNum();
  for (int64_t item = items * core / cores; item < items * (core + 1) / cores; ++item) {
    const int64_t slot = item % slots;
    const int64_t previous = slot > 0 ? targets.at(slot - 1, slots) : kNoTarget;
    const int64_t target = targets.at(slot, slots);
    if (target == previous || target == kNoTarget) continue;
    int64_t end = slot + 1;
    while (end < slots && targets.at(end, slots) == target) ++end;
    const Chunk chunk = args.features.chunk(item / slots);
    const int32_t pitch = args.features.pitch_for(chunk.columns());
    vec::fill(total, 0, pitch);
    for (int64_t first = slot; first < end; first += args.tile_edges) {
      const int32_t count = fitting(end - first, args.tile_edges);
      order<HardEvent::V_MTE2>();
      load(rows, args.partial(item / slots, first), count * pitch);
      vec::fill(part, 0, pitch);
      order<HardEvent::MTE2_V>();
      add_rows(part, rows, count, pitch);
      vec::barrier();
      vec::add(total, total, part, pitch);
    }
    sums.write(chunk, target, total, 1);
  }
}

}  // namespace ascend_ragged::device

extern "C" __global__ __aicore__ void ragged_edge_aggregate(
    GM_ADDR weight, GM_ADDR value, GM_ADDR src_index, GM_ADDR dst_index, GM_ADDR findings,
    GM_ADDR records, GM_ADDR out, GM_ADDR partials, GM_ADDR seams, int64_t edge_count,
    int64_t value_rows, int64_t heads, int64_t depth, int64_t strip_edges, int32_t src_bytes,
    int32_t dst_bytes, int32_t chunk_heads, int32_t chunk_depth, int32_t tile_edges,
    int32_t cache_bytes, int32_t float_type, int32_t survey_cores, int32_t second_launch) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  TPipe pipe;
  const bool permuted =
      !second_launch && (read_findings(pipe, findings, survey_cores) & grouping::kDisordered);
  const AggregateArguments args = {
      weight,      value,
      src_index,   dst_index,
      records,     out,
      partials,    seams,
      edge_count,  value_rows,
      strip_edges, src_bytes,
      dst_bytes,   tile_edges,
      cache_bytes, {heads, depth, chunk_heads, chunk_depth, static_cast<FloatType>(float_type)},
      permuted};
  if (second_launch) {
    sum_seams(pipe, args);
  } else {
    sum_strips(pipe, args);
  }
}
