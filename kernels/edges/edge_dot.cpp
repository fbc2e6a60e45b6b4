// edge_dot: each core fetches both rows for a run of edges, multiplies, and sums each head.
#include "../common/scattered_rows.h"
#include "features.h"

namespace ascend_ragged::device {

struct Side {
  GM_ADDR rows;
  int64_t count;
};

class EdgeDot {
 public:
  __aicore__ inline EdgeDot(TPipe& pipe, const Features& features, int32_t tile_edges,
                            const Side& queries, const Side& keys, const Integers& dst,
                            const Integers& src)
      : features_(features),
        queries_(queries),
        keys_(keys),
        dst_(pipe, dst),
        src_(pipe, src),
        tile_edges_(tile_edges),
        pitch_(features.widest_pitch()),
        stride_(features.depth == 1 ? 1 : round_up(features.chunk_depth, kBlockWords)),
        floats_(
            round_up(tile_edges * larger(pitch_, features.chunk_heads * stride_), kRepeatWords)) {
    const int32_t results = round_up(tile_edges * features.chunk_heads, kRepeatWords);
    pipe.InitBuffer(in_, 2, 2 * floats_ * features.size());
    pipe.InitBuffer(out_, 2, results * features.size());
    products_ = scratch<float>(pipe, floats_ + kRepeatWords);
    spare_ = scratch<float>(pipe, floats_);
    sums_ = scratch<float>(pipe, results);
    totals_ = scratch<float>(pipe, results);
    realigns_ = tile_edges * features.chunk_heads > 1 &&
                (stride_ != features.chunk_depth || pitch_ != features.chunk_heads * stride_);
    if (realigns_) make_offsets(pipe);
  }

  __aicore__ inline void run(GM_ADDR out, int64_t begin, int64_t end) {
    end_ = end;
    Job next = fetch(begin, 0);
    while (next.edges > 0) {
      const Job job = next;
      compute(job);
      const bool row_done = job.chunk_number + 1 == features_.chunks();
      next =
          fetch(row_done ? job.first + job.edges : job.first, row_done ? 0 : job.chunk_number + 1);
      if (!job.chunk.ends_heads) continue;
      Ub<uint8_t> raw = out_.DeQue<uint8_t>();
      store(global<uint8_t>(
                out)[(job.first * features_.heads + job.chunk.first_head) * features_.size()],
            raw, job.edges * job.chunk.heads * features_.size());
      out_.FreeTensor(raw);
    }
  }

 private:
  // Several edges' whole rows, or one chunk of one edge's.
  struct Job {
    int64_t first, chunk_number;
    int32_t edges;
    Chunk chunk;
    BadEdges bad;
    RepeatedRow query, key;
  };

  // A reduction needs each head to start on a block. These offsets move them there.
  __aicore__ inline void make_offsets(TPipe& pipe) {
    const int32_t count = tile_edges_ * features_.chunk_heads * stride_;
    const int32_t depth = features_.chunk_depth;
    offsets_ = vec::new_iota(pipe, count);
    const Ub<int32_t> head = as<int32_t>(products_), term = as<int32_t>(spare_);
    vec::quotients(head, offsets_, stride_, count);
    vec::mul(term, head, stride_, count);
    vec::sub(offsets_, offsets_, term, count);
    vec::min(offsets_, offsets_, depth - 1, count);
    vec::mul(term, head, depth, count);
    vec::add(offsets_, offsets_, term, count);
    vec::quotients(term, head, features_.chunk_heads, count);
    vec::mul(term, term, pitch_ - features_.chunk_heads * depth, count);
    vec::add(offsets_, offsets_, term, count);
    vec::mul(offsets_, offsets_, 4, count);
  }

  __aicore__ inline Job fetch(int64_t first, int64_t chunk_number) {
    Job job = {first,
               chunk_number,
               fitting(end_ - first, tile_edges_),
               features_.chunk(chunk_number),
               {},
               {},
               {}};
    if (job.edges == 0) return job;
    const int32_t size = features_.size(), bytes = job.chunk.columns() * size;
    const Gm<uint8_t> queries = features_.columns_in(queries_.rows, job.chunk),
                      keys = features_.columns_in(keys_.rows, job.chunk);
    Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    RowLoader query_rows(raw, queries, bytes, pitch_ * size);
    RowLoader key_rows(raw[floats_ * size], keys, bytes, pitch_ * size);
    for (int32_t i = 0; i < job.edges; ++i) {
      int64_t dst = dst_.at(first + i, end_), src = src_.at(first + i, end_);
      if (dst < 0 || dst >= queries_.count || src < 0 || src >= keys_.count) {
        job.bad.mark(i);
        dst = src = 0;
      }
      if (job.query.needs_load(i, dst)) query_rows.copy(i, dst * features_.row_bytes());
      if (job.key.needs_load(i, src)) key_rows.copy(i, src * features_.row_bytes());
    }
    query_rows.flush();
    key_rows.flush();
    in_.EnQue(raw);
    return job;
  }

  __aicore__ inline void compute(const Job& job) {
    const Chunk& chunk = job.chunk;
    const int32_t pitch = features_.pitch_for(chunk.columns()), count = job.edges * pitch;
    const int32_t heads = job.edges * chunk.heads;
    Ub<uint8_t> raw = in_.DeQue<uint8_t>();
    job.query.spread(raw, pitch_ * features_.size());
    job.key.spread(raw[floats_ * features_.size()], pitch_ * features_.size());
    const Ub<float> queries = widen(raw, features_.type, products_, count);
    vec::mul(products_, queries,
             widen(raw[floats_ * features_.size()], features_.type, spare_, count), count);
    in_.FreeTensor(raw);
    job.bad.poison(products_, job.edges, pitch);
    if (realigns_) vec::gather(spare_, products_, offsets_, 0, heads * stride_);
    sum_heads(chunk.begins_heads ? totals_ : sums_, realigns_ ? spare_ : products_, heads,
              chunk.depth);
    if (!chunk.begins_heads) vec::add(totals_, totals_, sums_, heads);
    if (!chunk.ends_heads) return;
    const Ub<uint8_t> result = out_.AllocTensor<uint8_t>();
    narrow_or_copy(result, features_.type, totals_, heads);
    out_.EnQue(result);
  }

  // Heads of one, two or four blocks are summed by blocks, which is far quicker than by repeats.
  __aicore__ inline void sum_short_heads(const Ub<float>& to, const Ub<float>& terms, int32_t heads,
                                         int32_t depth) {
    const int32_t count = heads * stride_, whole = round_up(count, kRepeatWords);
    if (whole > count) vec::fill(terms[count], 0, whole - count);
    uint64_t lanes[2] = {0, 0};
    for (int32_t lane = 0; lane < kRepeatWords; lane += stride_) {
      lanes[0] |= ((uint64_t{1} << depth) - 1) << lane;
    }
    const Ub<float> sums = stride_ == kBlockWords ? to : realigns_ ? products_ : spare_;
    AscendC::BlockReduceSum(sums, terms, whole / kRepeatWords, lanes, 1, 1, 8);
    vec::barrier();
    for (int32_t pairs = count / kBlockWords / 2; pairs >= heads; pairs /= 2) {
      const Ub<float> odd = terms[round_up(pairs, kBlockWords)];
      vec::take_word(as<int32_t>(terms), as<int32_t>(sums), vec::Word::kLow, pairs);
      vec::take_word(as<int32_t>(odd), as<int32_t>(sums), vec::Word::kHigh, pairs);
      vec::add(pairs == heads ? to : sums, terms, odd, pairs);
    }
  }

  __aicore__ inline void sum_heads(const Ub<float>& to, const Ub<float>& terms, int32_t heads,
                                   int32_t depth) {
    if (stride_ == 1) return vec::copy(to, terms, heads);
    if (stride_ == 8 || stride_ == 16 || stride_ == 32)
      return sum_short_heads(to, terms, heads, depth);
    constexpr int32_t kMaxRepeats = 248;
    const uint8_t blocks = static_cast<uint8_t>(stride_ / kBlockWords);
    for (int32_t first = 0; first < heads; first += kMaxRepeats) {
      const uint8_t repeats = static_cast<uint8_t>(smaller(heads - first, kMaxRepeats));
      const Ub<float> run = terms[first * stride_];
      for (int32_t lane = kRepeatWords; lane < depth; lane += kRepeatWords) {
        AscendC::Add(run, run[lane], run, smaller(depth - lane, kRepeatWords), repeats,
                     AscendC::BinaryRepeatParams(1, 1, 1, blocks, blocks, blocks));
        vec::barrier();
      }
      AscendC::WholeReduceSum(to[first], run, smaller(depth, kRepeatWords), repeats, 1, 1, blocks);
    }
    vec::barrier();
  }

  Features features_;
  Side queries_, keys_;
  IdWindow dst_, src_;
  int32_t tile_edges_, pitch_, stride_, floats_;
  bool realigns_ = false;
  int64_t end_ = 0;
  InQueue in_;
  OutQueue out_;
  Ub<float> products_, spare_, sums_, totals_;
  Ub<int32_t> offsets_;
};

}  // namespace ascend_ragged::device

extern "C" __global__ __aicore__ void ragged_edge_dot(
    GM_ADDR query, GM_ADDR key, GM_ADDR src_index, GM_ADDR dst_index, GM_ADDR out,
    int64_t edge_count, int64_t query_rows, int64_t key_rows, int64_t heads, int64_t depth,
    int64_t strip_edges, int32_t src_bytes, int32_t dst_bytes, int32_t chunk_heads,
    int32_t chunk_depth, int32_t tile_edges, int32_t float_type) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  TPipe pipe;
  EdgeDot dot(pipe, {heads, depth, chunk_heads, chunk_depth, static_cast<FloatType>(float_type)},
              tile_edges, {query, query_rows}, {key, key_rows}, Integers(dst_index, dst_bytes),
              Integers(src_index, src_bytes));
  const int64_t begin = AscendC::GetBlockIdx() * strip_edges;
  dot.run(out, begin, smaller(begin + strip_edges, edge_count));
}
