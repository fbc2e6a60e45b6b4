// edge_dot: each core fetches both rows for a run of edges, multiplies, and sums each head.
#include "../grouping/spreader.h"
#include "edge_ends.h"

namespace ascend_ragged::edges {

class EdgeDot {
 public:
  __aicore__ inline EdgeDot(TPipe& pipe, const DotLaunch& args, const DotBuffers& buffers)
      : features_(buffers.features),
        busy_(pipe),
        queries_(pipe, busy_, features_, args.query, args.targets,
                 Integers(args.dst_index, args.dst_bytes), args.cache_bytes),
        keys_(pipe, busy_, features_, args.key, args.sources,
              Integers(args.src_index, args.src_bytes), args.cache_bytes),
        tile_edges_(args.tile_edges),
        pitch_(buffers.pitch),
        stride_(buffers.stride),
        side_bytes_(buffers.side_bytes),
        realigns_(buffers.realigns) {
    pipe.InitBuffer(in_, 2, 2 * side_bytes_);
    pipe.InitBuffer(out_, 2, buffers.results * features_.size());
    products_ = scratch<float>(pipe, buffers.floats + kRepeatWords);
    spare_ = scratch<float>(pipe, buffers.floats + kRepeatWords);
    sums_ = scratch<float>(pipe, buffers.results);
    totals_ = scratch<float>(pipe, buffers.totals);
    if (realigns_) make_offsets(pipe);
  }

  __aicore__ inline void run(GM_ADDR out, int64_t begin, int64_t end) {
    span_first_ = span_end_ = next_ = begin;
    end_ = end;
    // Starting a batch stalls the scalar unit, and the loads already queued cover one stall but not
    // two. So the keys' batches are offset by half from the queries'.
    queries_.start(begin, end, kIdBatch);
    keys_.start(begin, end, end - begin > kIdBatch ? kIdBatch / 2 : kIdBatch);
    Job job;
    do {
      // Ahead of `compute`, the work on the ids runs while the job's rows are still loading.
      const bool more = prepare_fetch();
      if (job.edges > 0) compute(job);
      const Job next = more ? fetch() : Job();
      if (job.edges > 0 && job.chunk.ends_heads) write(out, job);
      job = next;
    } while (job.edges > 0);
  }

 private:
  // Several edges' whole rows, or one chunk of one edge's.
  struct Job {
    int64_t first = 0;
    int32_t first_in_span = 0, edges = 0;
    Chunk chunk = {};
  };

  // A reduction needs each head to start on a block. These offsets move them there.
  __aicore__ inline void make_offsets(TPipe& pipe) {
    const int32_t count = tile_edges_ * features_.chunk_heads * stride_;
    const int32_t depth = features_.chunk_depth;
    offsets_ = scratch<int32_t>(pipe, count);
    const Ub<int32_t> head = as<int32_t>(products_), term = as<int32_t>(spare_);
    grouping::write_positions(head, offsets_, stride_, count);
    vec::min(offsets_, offsets_, depth - 1, count);
    vec::mul(term, head, depth, count);
    vec::add(offsets_, offsets_, term, count);
    vec::quotients(term, head, features_.chunk_heads, count);
    vec::mul(term, term, pitch_ - features_.chunk_heads * depth, count);
    vec::add(offsets_, offsets_, term, count);
    vec::mul(offsets_, offsets_, 4, count);
  }

  // A span is a run of edges within one batch of each end, and is gone through once for each chunk.
  // Returns whether anything is left to fetch.
  __aicore__ inline bool prepare_fetch() {
    if (next_ < span_end_) return true;
    if (span_first_ == span_end_ || ++chunk_number_ == features_.chunks()) {
      if (span_end_ == end_) return false;
      span_first_ = span_end_;
      chunk_number_ = 0;
    }
    next_ = span_first_;
    chunk_ = features_.chunk(chunk_number_);
    queries_.seek(next_, chunk_);
    keys_.seek(next_, chunk_);
    span_end_ = smaller(queries_.batch_end(), keys_.batch_end());
    return true;
  }

  __aicore__ inline Job fetch() {
    const Job job = {next_, static_cast<int32_t>(next_ - span_first_),
                     fitting(span_end_ - next_, tile_edges_), chunk_};
    Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    queries_.load(raw, job.first, job.edges);
    keys_.load(raw[side_bytes_], job.first, job.edges);
    queries_.fill_in(raw, job.first, job.edges);
    keys_.fill_in(raw[side_bytes_], job.first, job.edges);
    in_.EnQue(raw);
    queries_.request();
    keys_.request();
    next_ += job.edges;
    return job;
  }

  __aicore__ inline void write(GM_ADDR out, const Job& job) {
    const int32_t size = features_.size();
    Ub<uint8_t> raw = out_.DeQue<uint8_t>();
    store(global<uint8_t>(out)[(job.first * features_.heads + job.chunk.first_head) * size], raw,
          job.edges * job.chunk.heads * size);
    out_.FreeTensor(raw);
  }

  __aicore__ inline void compute(const Job& job) {
    const Chunk& chunk = job.chunk;
    const int32_t pitch = features_.pitch_for(chunk.columns()), count = job.edges * pitch;
    const int32_t heads = job.edges * chunk.heads;
    Ub<uint8_t> raw = in_.DeQue<uint8_t>();
    const Ub<float> queries = widen(raw, features_.type, products_, count);
    vec::mul(products_, queries, widen(raw[side_bytes_], features_.type, spare_, count), count);
    in_.FreeTensor(raw);
    if (realigns_) vec::gather(spare_, products_, offsets_, 0, heads * stride_);
    // The parts of a long head come a span apart, so each edge keeps a total of its own.
    const Ub<float> totals = totals_[features_.parts() > 1 ? job.first_in_span * kBlockWords : 0];
    sum_heads(chunk.begins_heads ? totals : sums_, realigns_ ? spare_ : products_, heads,
              chunk.depth);
    if (!chunk.begins_heads) vec::add(totals, totals, sums_, heads);
    if (!chunk.ends_heads) return;
    const Ub<uint8_t> result = out_.AllocTensor<uint8_t>();
    narrow_or_copy(result, features_.type, totals, heads);
    out_.EnQue(result);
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

  // Adds the rest of each head onto its first repeat.
  __aicore__ inline void fold_long_heads(const Ub<float>& terms, uint8_t heads,
                                         int32_t depth) const {
    const uint8_t blocks = static_cast<uint8_t>(stride_ / kBlockWords);
    for (int32_t lane = kRepeatWords; lane < depth; lane += kRepeatWords) {
      AscendC::Add(terms, terms[lane], terms, smaller(depth - lane, kRepeatWords), heads,
                   AscendC::BinaryRepeatParams(1, 1, 1, blocks, blocks, blocks));
      vec::barrier();
    }
  }

  __aicore__ inline void sum_heads(const Ub<float>& to, const Ub<float>& terms, int32_t heads,
                                   int32_t depth) const {
    if (stride_ == 1) return vec::copy(to, terms, heads);
    if (stride_ <= 2 * kBlockWords) return sum_short_heads(to, terms, heads, depth);
    // For all but a few heads, two reductions by blocks are far quicker than one by repeats.
    constexpr int32_t kMaxRepeats = 248, kFewHeads = 8;
    const int32_t blocks = stride_ / kBlockWords, lanes = smaller(depth, kRepeatWords);
    const Ub<float> block_sums = realigns_ ? products_ : spare_;
    for (int32_t first = 0; first < heads; first += kMaxRepeats) {
      const uint8_t repeats = static_cast<uint8_t>(smaller(heads - first, kMaxRepeats));
      const Ub<float> run = terms[first * stride_];
      fold_long_heads(run, repeats, depth);
      if (heads <= kFewHeads) {
        AscendC::WholeReduceSum(to, run, lanes, repeats, 1, 1, blocks);
      } else {
        AscendC::BlockReduceSum(block_sums[first * kBlockWords], run, repeats, lanes, 1, 1, blocks);
      }
    }
    vec::barrier();
    if (heads > kFewHeads) sum_short_heads(to, block_sums, heads, ceil_div(lanes, kBlockWords));
  }

  Features features_;
  BusyLines busy_;
  EdgeEnds queries_, keys_;
  int32_t tile_edges_, pitch_, stride_, side_bytes_;
  bool realigns_;
  int64_t span_first_ = 0, span_end_ = 0, next_ = 0, end_ = 0, chunk_number_ = 0;
  Chunk chunk_ = {};
  InQueue in_;
  OutQueue out_;
  Ub<float> products_, spare_, sums_, totals_;
  Ub<int32_t> offsets_;
};

static __aicore__ inline void run(const DotLaunch& args) {
  TPipe pipe;
  EdgeDot dot(pipe, args, DotBuffers(args));
  const int64_t begin = AscendC::GetBlockIdx() * args.strip_edges;
  dot.run(args.out, begin, smaller(begin + args.strip_edges, args.edges));
}

}  // namespace ascend_ragged::edges

extern "C" __global__ __aicore__ void ragged_edge_dot(RAGGED_PARAMETERS(RAGGED_EDGE_DOT)) {
  RAGGED_RUN(edges::DotLaunch, RAGGED_EDGE_DOT);
}
