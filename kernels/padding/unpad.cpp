// Packs right-padded ids. Each core takes a share of the flat input and compresses it tile by tile,
// so neither the transfers nor the balance depend on the lengths.
#include "filler.h"
#include "integers.h"

namespace ascend_ragged::padding {

class Unpad {
 public:
  __aicore__ inline Unpad(TPipe& pipe, const Integers& ids, const Integers& lengths, int32_t width)
      : ids_(ids),
        lengths_(lengths),
        width_(width),
        tile_(width > kIdTile / kTile ? kIdTile : kTile),
        reader_(pipe),
        writer_(pipe, kIdTile),
        lanes_(pipe, kIdTile),
        per_row_(vec::zeros<int32_t>(pipe, kTile)),
        a_(vec::zeros<int32_t>(pipe, kIdTile)),
        b_(vec::zeros<int32_t>(pipe, kIdTile)),
        keep_(vec::new_mask(pipe, 2 * kIdTile)) {
    pipe.InitBuffer(id_tiles_, 2, kIdTile * 8);
  }

  // The padding of rows [begin, end), with a peak of 1 if their values are bad. Leaves that of the
  // rows up to `own_row` in `before`.
  __aicore__ inline Tally tally(int64_t begin, int64_t end, const Integers& offsets, bool given,
                                int64_t own_row, Tally& before) {
    Tally found;
    for (int64_t row = begin; row < end; row += kTile) {
      const int32_t rows = fitting(end - row, kTile);
      reader_.fetch(lengths_, row, rows);
      if (given) reader_.fetch(offsets, row, rows);
      reader_.take(a_, lengths_, rows);
      vec::clamp(per_row_, a_, 0, width_, rows);
      bool bad = lanes_.differ(per_row_, a_, rows);
      to_padding(per_row_, rows);
      if (given) {
        reader_.take(a_, offsets, rows);
        lanes_.shift(b_, a_, 1, row > 0 ? static_cast<int32_t>(offsets.at(row - 1)) : 0, rows);
        vec::add(b_, b_, per_row_, rows);
        bad = bad || lanes_.differ(a_, b_, rows);
      }
      if (row < own_row && own_row <= row + rows) {
        before.count = found.count + lanes_.sum(per_row_, static_cast<int32_t>(own_row - row));
      }
      found.add({lanes_.sum(per_row_, rows), bad ? 1 : 0});
    }
    return found;
  }

  __aicore__ inline void write_row_offsets(GM_ADDR to, int32_t bytes_each, int64_t begin,
                                           int64_t end, int32_t padding) {
    for (int64_t row = begin; row < end; row += kTile) {
      const int32_t rows = fitting(end - row, kTile);
      reader_.fetch(lengths_, row, rows);
      reader_.take(per_row_, lengths_, rows);
      to_padding(per_row_, rows);
      lanes_.shift(a_, per_row_, 1, padding, rows);
      lanes_.running_sum(a_, rows);
      writer_.write(to, bytes_each, row, a_, rows);
      if (row + rows < end) padding += lanes_.sum(per_row_, rows);
    }
  }

  // Packs ids [begin, end). `dropped` is the padding before `begin`; returns that before `end`.
  __aicore__ inline int32_t pack(GM_ADDR packed, GM_ADDR shifts, int32_t shift_bytes, int64_t begin,
                                 int64_t end, int32_t dropped) {
    fetch(begin, end);
    for (int64_t first = begin; first < end; first += tile_) {
      const int32_t count = fitting(end - first, tile_);
      if (first + tile_ < end) fetch(first + tile_, end);
      flag_kept(first, count);
      vec::equal(keep_, a_, -1, count);
      const int32_t kept = vec::compress(b_, lanes_.iota(), keep_, count);
      Ub<int32_t> raw = id_tiles_.DeQue<int32_t>();
      if (kept > 0) {
        // A token's offset is how far it moves.
        vec::sub(b_, b_, lanes_.iota(), kept);
        vec::add(b_, b_, dropped, kept);
        writer_.write(shifts, shift_bytes, first - dropped, b_, kept);
        if (ids_.is_64_bit()) {
          // Widening -1 flags both words of an id.
          const Ub<int32_t> wide = writer_.claim();
          vec::cast(as<int64_t>(wide), a_, AscendC::RoundMode::CAST_NONE,
                    round_up(count, kRepeatWords));
          vec::equal(keep_, wide, -1, 2 * count);
          vec::compress(wide, raw, keep_, 2 * count);
          writer_.send(packed, 2 * (first - dropped), wide, 2 * kept);
        } else {
          vec::compress(b_, raw, keep_, count);
          writer_.write(packed, 8, first - dropped, b_, kept);
        }
      }
      id_tiles_.FreeTensor(raw);
      dropped += count - kept;
    }
    return dropped;
  }

 private:
  __aicore__ inline void to_padding(const Ub<int32_t>& lengths, int32_t rows) {
    vec::mul(lengths, lengths, -1, rows);
    vec::add(lengths, lengths, width_, rows);
  }

  __aicore__ inline int32_t rows_touched(int64_t first, int32_t count) const {
    return static_cast<int32_t>((first + count - 1) / width_ - first / width_ + 1);
  }

  __aicore__ inline void fetch(int64_t first, int64_t end) {
    const int32_t count = fitting(end - first, tile_);
    reader_.fetch(lengths_, first / width_, rows_touched(first, count));
    Ub<int32_t> raw = id_tiles_.AllocTensor<int32_t>();
    ids_.load_to(raw, first, count);
    id_tiles_.EnQue(raw);
  }

  // Leaves -1 in a_ for the ids to keep, and 0 for padding.
  __aicore__ inline void flag_kept(int64_t first, int32_t count) {
    const int32_t rows = rows_touched(first, count);
    const int32_t column = static_cast<int32_t>(first % width_);
    // The lane at which each row's tokens end.
    reader_.take(per_row_, lengths_, rows);
    vec::mul(b_, lanes_.iota(), width_, rows);
    vec::add(per_row_, per_row_, b_, rows);
    vec::add(per_row_, per_row_, -column, rows);
    // Each lane's row. Only a row's last tile_ columns matter, which keeps the floats exact.
    const int32_t period = smaller(width_, tile_);
    vec::add(a_, lanes_.iota(), larger(column - (width_ - period), -tile_), count);
    vec::max(a_, a_, 0, count);
    vec::quotients(a_, a_, period, count);
    vec::mul(a_, a_, 4, count);
    vec::gather(b_, per_row_, a_, 0, count);
    vec::sub(a_, lanes_.iota(), b_, count);
    vec::clamp(a_, a_, -1, 0, count);
  }

  Integers ids_, lengths_;
  int32_t width_;
  int32_t tile_;  // In ids. A tile touches at most kTile rows.
  IntegerReader reader_;
  IntegerWriter writer_;
  Lanes lanes_;
  InQueue id_tiles_;
  Ub<int32_t> per_row_, a_, b_;
  vec::Mask keep_;
};

static __aicore__ inline void run(const UnpadLaunch& args) {
  TPipe pipe;
  const int64_t rows = args.rows;
  const int32_t width = args.width, offset_bytes = args.offset_bytes;
  const Integers row_lengths(args.lengths, args.length_bytes),
      given_offsets(args.offsets, offset_bytes);
  Unpad unpad(pipe, Integers(args.ids, args.id_bytes), row_lengths, width);
  const bool given = args.token_bytes > 0;
  const int64_t pitch = larger(width, 1);
  const int64_t begin = AscendC::GetBlockIdx() * args.share;
  const int64_t end = smaller(begin + args.share, rows * pitch);
  // A core owns the rows that start in its share.
  const int64_t first_row = ceil_div(begin, pitch), end_row = ceil_div(end, pitch);

  Tally before, all;
  if (args.phase == UnpadPhase::kTally) {
    write_tally(pipe, args.tallies,
                unpad.tally(first_row, end_row, given_offsets, given, first_row, before));
    return;
  }
  if (args.phase == UnpadPhase::kPackFromTallies) {
    read_tallies(pipe, args.tallies, AscendC::GetBlockNum(), before, all);
  } else {
    all = unpad.tally(0, rows, given_offsets, given, first_row, before);
  }

  Filler filler(pipe);
  const int64_t total = rows * width - all.count;
  if (all.peak > 0 || (given && Integers(args.tokens, args.token_bytes).at(0) != total)) {
    filler.choose(-1, -1);
    filler.fill(args.row_offsets, first_row * offset_bytes, end_row * offset_bytes);
    if (width == 0) return;
    filler.fill(args.packed, begin * 8, end * 8);
    filler.fill(args.token_offsets, begin * offset_bytes, end * offset_bytes);
    return;
  }
  unpad.write_row_offsets(args.row_offsets, offset_bytes, first_row, end_row, before.count);
  if (width == 0) return;
  int64_t dropped = before.count;
  if (begin % pitch > 0) dropped -= width - larger(begin % pitch, row_lengths.at(begin / pitch));
  // A core adds as many zeros to the tail as it drops ids.
  const int64_t zeros_end = total + unpad.pack(args.packed, args.token_offsets, offset_bytes, begin,
                                               end, static_cast<int32_t>(dropped));
  filler.fill(args.packed, (total + dropped) * 8, zeros_end * 8);
  filler.fill(args.token_offsets, (total + dropped) * offset_bytes, zeros_end * offset_bytes);
}

}  // namespace ascend_ragged::padding

extern "C" __global__ __aicore__ void ragged_unpad(RAGGED_PARAMETERS(RAGGED_UNPAD)) {
  RAGGED_RUN(padding::UnpadLaunch, RAGGED_UNPAD);
}
