// edge_dot: multiplies the rows at both ends of each edge, and sums each head.
#include "../grouping/slot_walk.h"
#include "../grouping/spreader.h"
#include "launch.h"

namespace ascend_ragged::edges {

class Dots {
 public:
  __aicore__ inline Dots(TPipe& pipe, const DotLaunch& args)
      : args_(args),
        sizes_(args),
        products_(scratch<float>(pipe, sizes_.terms + kRepeatWords)),
        spare_(scratch<float>(pipe, sizes_.terms + kRepeatWords)),
        sums_(scratch<float>(pipe, sizes_.sums)) {
    if (sizes_.realigns) make_offsets(pipe);
  }

  __aicore__ inline const Ub<float>& results() const { return sums_; }

  __aicore__ inline void compute(const grouping::Tile& tile, const grouping::TileRows& rows) {
    const int32_t count = tile.edges * rows.far.pitch, heads = tile.edges * rows.chunk.heads;
    const Ub<float> queries = widen(as<uint8_t>(rows.shares.first), args_.type, products_, count);
    const Ub<float> keys = widen(as<uint8_t>(rows.far.first), args_.type, spare_, count);
    vec::mul(products_, queries, keys, count);
    if (sizes_.realigns) vec::gather(spare_, products_, offsets_, 0, heads * sizes_.stride);
    sum_heads(sums_, sizes_.realigns ? spare_ : products_, heads, rows.chunk.depth);
    narrow_or_copy(as<uint8_t>(rows.edge_out.first), args_.type, sums_, heads);
  }

 private:
  // A reduction needs each head to start on a block. These offsets move them there.
  __aicore__ inline void make_offsets(TPipe& pipe) {
    const int32_t count = args_.tile_edges * args_.chunk_heads * sizes_.stride;
    const int32_t depth = args_.chunk_depth;
    offsets_ = scratch<int32_t>(pipe, count);
    const Ub<int32_t> head = as<int32_t>(products_), term = as<int32_t>(spare_);
    grouping::write_positions(head, offsets_, sizes_.stride, count);
    vec::min(offsets_, offsets_, depth - 1, count);
    vec::mul(term, head, depth, count);
    vec::add(offsets_, offsets_, term, count);
    vec::quotients(term, head, args_.chunk_heads, count);
    vec::mul(term, term, sizes_.pitch - args_.chunk_heads * depth, count);
    vec::add(offsets_, offsets_, term, count);
    vec::mul(offsets_, offsets_, 4, count);
  }

  // The first `lanes` lanes of each block.
  __aicore__ inline static uint64_t in_each_block(int32_t lanes) {
    return 0x0101010101010101 * ((uint64_t{1} << lanes) - 1);
  }

  // Heads of one or two blocks, eight to a repeat.
  __aicore__ inline static void sum_short_heads(const Ub<float>& to, const Ub<float>& terms,
                                                int32_t heads, int32_t depth) {
    const uint8_t blocks = static_cast<uint8_t>(ceil_div(depth, kBlockWords));
    const uint8_t repeats = static_cast<uint8_t>(ceil_div(heads, 8)), step = 8 * blocks;
    const int32_t stride = blocks * kBlockWords;
    if (heads % 8) vec::fill(terms[heads * stride], 0, (8 - heads % 8) * stride);
    if (blocks == 2) {
      uint64_t second[2] = {in_each_block(depth - kBlockWords), 0};
      AscendC::Add(terms, terms[kBlockWords], terms, second, repeats,
                   AscendC::BinaryRepeatParams(2, 2, 2, step, step, step));
      vec::barrier();
    }
    uint64_t first[2] = {in_each_block(smaller(depth, kBlockWords)), 0};
    AscendC::BlockReduceSum(to, terms, repeats, first, 1, blocks, step);
    vec::barrier();
  }

  // A longer head is added onto its first repeat, whose blocks are then summed. Two reductions by
  // blocks are far quicker than one by repeats.
  __aicore__ inline void sum_heads(const Ub<float>& to, const Ub<float>& terms, int32_t heads,
                                   int32_t depth) const {
    if (sizes_.stride == 1) return vec::copy(to, terms, heads);
    if (sizes_.stride <= 2 * kBlockWords) return sum_short_heads(to, terms, heads, depth);
    constexpr int32_t kMaxRepeats = 248;
    const auto blocks = static_cast<uint8_t>(sizes_.stride / kBlockWords);
    const int32_t lanes = smaller(depth, kRepeatWords);
    const Ub<float> block_sums = sizes_.realigns ? products_ : spare_;
    for (int32_t first = 0; first < heads; first += kMaxRepeats) {
      const uint8_t repeats = static_cast<uint8_t>(smaller(heads - first, kMaxRepeats));
      const Ub<float> run = terms[first * sizes_.stride];
      for (int32_t lane = kRepeatWords; lane < depth; lane += kRepeatWords) {
        AscendC::Add(run, run[lane], run, smaller(depth - lane, kRepeatWords), repeats,
                     AscendC::BinaryRepeatParams(1, 1, 1, blocks, blocks, blocks));
        vec::barrier();
      }
      AscendC::BlockReduceSum(block_sums[first * kBlockWords], run, repeats, lanes, 1, 1, blocks);
    }
    vec::barrier();
    sum_short_heads(to, block_sums, heads, ceil_div(lanes, kBlockWords));
  }

  const DotLaunch& args_;
  DotBuffers sizes_;
  Ub<float> products_, spare_, sums_;
  Ub<int32_t> offsets_;
};

static __aicore__ inline void run(const DotLaunch& args) { grouping::walk_slots<Dots>(args, 0); }

}  // namespace ascend_ragged::edges

extern "C" __global__ __aicore__ void ragged_edge_dot(RAGGED_PARAMETERS(RAGGED_WALK)) {
  RAGGED_RUN(edges::DotLaunch, RAGGED_WALK);
}
