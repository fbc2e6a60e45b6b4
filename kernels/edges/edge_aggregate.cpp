// edge_aggregate: a walk over the edges in the order of their targets.
#include "../common/poison.h"
#include "../grouping/findings.h"
#include "messages.h"

namespace ascend_ragged::edges {

struct Chunks {
  Features features;

  __aicore__ inline grouping::Columns columns(int64_t number) const {
    const Chunk chunk = features.chunk(number);
    return {number, chunk.first_column, chunk.columns(), features.pitch_for(chunk.columns())};
  }
};

class Aggregate {
 public:
  __aicore__ inline Aggregate(TPipe& pipe, const AggregateLaunch& args,
                              const grouping::Result& result, bool permuted)
      : edges_(args.edges),
        chunks_{features_of(args)},
        busy_(pipe),
        messages_(pipe, busy_, args, AggregateBuffers(args), permuted),
        totals_(pipe, result, args.tile_edges, permuted) {}

  __aicore__ inline grouping::Ends run_strip(const grouping::Span& span, int64_t chunk,
                                             int64_t head_slot) {
    const int64_t begin = span.begin, end = begin + span.rows;
    messages_.start(chunks_.features.chunk(chunk), begin, end);
    totals_.start(chunks_.columns(chunk),
                  {target_at(begin - 1), target_at(begin), target_at(end - 1), target_at(end)});
    MessageTile tile;
    do {
      messages_.prepare_ids();
      if (tile.edges > 0) messages_.multiply(tile);
      const MessageTile next = messages_.fetch();
      if (tile.edges > 0) totals_.add(tile.targets, tile.first, messages_.products(), tile.edges);
      tile = next;
    } while (tile.edges > 0);
    return totals_.finish(head_slot);
  }

 private:
  __aicore__ inline int32_t target_at(int64_t position) const {
    return position < 0 || position == edges_ ? kNoGroup : messages_.target_at(position);
  }

  int64_t edges_;
  Chunks chunks_;
  BusyLines busy_;
  Messages messages_;
  grouping::StripTotals totals_;
};

static __aicore__ inline void run(const AggregateLaunch& args) {
  TPipe pipe;
  const Chunks chunks = {features_of(args)};
  const grouping::Strips strips = {args.seams, args.edges, args.strip_edges,
                                   chunks.features.chunks()};
  const grouping::Result result = {args.out,
                                   args.partials,
                                   args.heads * args.depth,
                                   strips.count(),
                                   chunks.features.widest_pitch(),
                                   args.type};
  if (args.phase == grouping::Phase::kSeams) {
    grouping::SeamTotals<Chunks> totals(pipe, result, chunks);
    walk_seams(pipe, strips, totals);
    return;
  }
  const bool permuted = grouping::read_findings(pipe, args.grouping) & grouping::kDisordered;
  if (permuted && grouping::has_bad_id(args.grouping, args.edges)) {
    poison(pipe, args.out, args.targets * chunks.features.row_bytes());
    grouping::NoStrips nothing;
    walk_strips(pipe, strips, nothing);
  } else {
    Aggregate aggregate(pipe, args, result, permuted);
    walk_strips(pipe, strips, aggregate);
  }
}

}  // namespace ascend_ragged::edges

extern "C" __global__ __aicore__ void ragged_edge_aggregate(
    RAGGED_PARAMETERS(RAGGED_EDGE_AGGREGATE)) {
  RAGGED_RUN(edges::AggregateLaunch, RAGGED_EDGE_AGGREGATE);
}
