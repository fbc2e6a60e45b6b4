// Finds the tokens that a mask keeps. One launch counts them, core by core; the next either adds
// the counts up, or writes the tokens' positions and the rows' lengths.
#include "../common/search.h"
#include "filler.h"
#include "mask_reader.h"

namespace ascend_ragged::padding {

// A tile holds several short rows, or else one row or a piece of it.
class MaskWalk {
 public:
  __aicore__ inline MaskWalk(TPipe& pipe, MaskReader& used, MaskReader& unused, int64_t width,
                             int64_t first_row, int64_t end_row)
      : used_(used),
        unused_(unused),
        width_(width),
        begin_(first_row * width),
        end_(end_row * width),
        writer_(pipe),
        lanes_(pipe),
        positions_(scratch<int32_t>(pipe, kTile)),
        row_ends_(scratch<int32_t>(pipe, kTile)),
        running_(scratch<int32_t>(pipe, kTile)),
        lengths_(scratch<int32_t>(pipe, kTile)),
        used_bits_(vec::new_mask(pipe, kTile)),
        kept_bits_(vec::new_mask(pipe, kTile)) {}

  // Returns the tokens kept up to the last row, and the most in one. Writes `out` if there is one.
  __aicore__ inline Tally run(int32_t kept_before, const MaskLaunch* out) {
    Tally found{kept_before, 0};
    int32_t row_kept = 0, row_used = 0;  // In the row's earlier pieces.
    fetch(begin_);
    for (int64_t first = begin_; first < end_;) {
      const int32_t count = tile_at(first);
      const int32_t rows = static_cast<int32_t>((first + count) / width_ - first / width_);
      if (first + count < end_) fetch(first + count);
      used_.take(used_bits_, count);
      if (unused_.present()) {
        unused_.take(kept_bits_, count);
        vec::bit_or(kept_bits_, kept_bits_, used_bits_, vec::mask_words(count));
      }
      const int32_t kept_earlier = row_kept;
      const int32_t kept =
          measure(unused_.present() ? kept_bits_ : used_bits_, count, rows, row_kept);
      if (out != nullptr) {
        if (kept > 0) vec::add(positions_, positions_, static_cast<int32_t>(first), kept);
        writer_.write(out->indices, 8, found.count, positions_, kept);
        if (rows > 0) vec::add(running_, running_, found.count, rows);
        writer_.write(out->running_lengths, 4, first / width_ + 1, running_, rows);
        if (unused_.present()) measure(used_bits_, count, rows, row_used);
        writer_.write(out->used_lengths, 4, first / width_, lengths_, rows);
      } else if (rows > 0) {
        const int32_t longest = rows > 1 ? lanes_.largest(lengths_, rows) : kept_earlier + kept;
        found.peak = larger(found.peak, longest);
      }
      found.count += kept;
      first += count;
    }
    return found;
  }

 private:
  __aicore__ inline int32_t tile_at(int64_t first) const {
    // Finding the ends of a few rows costs more than giving each a tile.
    if (width_ > kTile / 4) return fitting(width_ - first % width_, kTile);
    return fitting(end_ - first, static_cast<int32_t>(kTile / width_ * width_));
  }

  __aicore__ inline void fetch(int64_t first) {
    used_.fetch(first, tile_at(first));
    unused_.fetch(first, tile_at(first));
  }

  // Returns the number of set bits and lists their positions. For the `rows` rows that end in this
  // tile it gives the lengths, and the running count within the tile.
  __aicore__ inline int32_t measure(const vec::Mask& bits, int32_t count, int32_t rows,
                                    int32_t& carried) {
    const int32_t set = vec::compress(positions_, lanes_.iota(), bits, count);
    if (rows > 1) {
      vec::add(row_ends_, lanes_.iota(), 1, rows);
      vec::mul(row_ends_, row_ends_, static_cast<int32_t>(width_), rows);
      bytes_before(running_, {positions_, 0, 4, set, false}, row_ends_, lengths_, rows);
      vec::shift_right(running_, running_, 2, rows);
      lanes_.shift(lengths_, running_, 1, 0, rows);
      vec::sub(lengths_, running_, lengths_, rows);
    } else if (rows == 1) {
      vec::fill(running_, set, 1);
      vec::fill(lengths_, carried + set, 1);
    }
    carried = rows > 0 ? 0 : carried + set;
    return set;
  }

  MaskReader& used_;
  MaskReader& unused_;
  int64_t width_, begin_, end_;
  IntegerWriter writer_;
  Lanes lanes_;
  Ub<int32_t> positions_, row_ends_, running_, lengths_;
  vec::Mask used_bits_, kept_bits_;
};

static __aicore__ inline void run(const MaskLaunch& args) {
  TPipe pipe;
  const auto phase = args.phase;
  Tally before, all;
  if (phase != MaskPhase::kCount) read_tallies(pipe, args.tallies, args.cores, before, all);
  if (phase == MaskPhase::kSizes) {
    write_pair(pipe, args.indices, 0, all.count, all.peak);
    return;
  }
  const int64_t core = AscendC::GetBlockIdx();
  const int64_t first_row = core * args.share, end_row = smaller(first_row + args.share, args.rows);
  if (phase == MaskPhase::kLayout) {
    const bool bad = all.count != args.total || all.peak > args.longest;
    Filler filler(pipe);
    if (bad) filler.choose(-1, -1);
    if (core == 0) filler.fill(args.running_lengths, 0, 4);
    if (bad) {
      filler.fill(args.indices, args.total * core / args.cores * 8,
                  args.total * (core + 1) / args.cores * 8);
      filler.fill(args.running_lengths, (first_row + 1) * 4, (end_row + 1) * 4);
      filler.fill(args.used_lengths, first_row * 4, end_row * 4);
      return;
    }
  }
  MaskReader used(pipe, args.mask, args.mask_type);
  MaskReader unused(pipe, args.unused_mask, args.unused_type);
  MaskWalk walk(pipe, used, unused, args.width, first_row, end_row);
  const Tally found = walk.run(before.count, phase == MaskPhase::kLayout ? &args : nullptr);
  if (phase == MaskPhase::kCount) write_tally(pipe, args.tallies, found);
}

}  // namespace ascend_ragged::padding

extern "C" __global__ __aicore__ void ragged_mask_layout(RAGGED_PARAMETERS(RAGGED_MASK_LAYOUT)) {
  RAGGED_RUN(padding::MaskLaunch, RAGGED_MASK_LAYOUT);
}
