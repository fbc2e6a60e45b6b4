// Draws one id from each stretch of `stride` edges. Its place in the stretch is a hash of the
// stretch's number, so that no period in the ids keeps in step with the samples.
#pragma once

#include "../common/memory.h"
#include "launch.h"

namespace ascend_ragged::grouping {

class Samples {
 public:
  // For a core that sees the edges from `begin` on. A `stride` of 0 draws nothing.
  __aicore__ inline Samples(TPipe& pipe, int32_t id_words, int64_t edges, int64_t stride,
                            int64_t begin)
      : drawn_(scratch<int32_t>(pipe, kSortTile * id_words)),
        id_words_(id_words),
        edges_(edges),
        stride_(stride),
        edge_(edges) {
    if (stride == 0) return;
    first_ = begin / stride;
    if (edge_of(first_) < begin) ++first_;
    edge_ = edge_of(first_);
  }

  // `ids` holds those of the edges from `first` on. A tile that comes again adds nothing.
  __aicore__ inline void draw(const Ub<int32_t>& ids, int64_t first, int32_t count) {
    for (; edge_ < first + count; edge_ = edge_of(first_ + ++count_)) {
      const int32_t position = static_cast<int32_t>(edge_ - first);
      if (id_words_ == 2) {
        as<int64_t>(drawn_).SetValue(count_, as<int64_t>(ids).GetValue(position));
      } else {
        drawn_.SetValue(count_, ids.GetValue(position));
      }
    }
  }

  __aicore__ inline void store_to(const Gm<int32_t>& samples) const {
    if (count_ == 0) return;
    order<HardEvent::S_MTE3>();
    store(samples[first_ * id_words_], drawn_, count_ * id_words_);
  }

 private:
  // At or past the end if there is no such sample.
  __aicore__ inline int64_t edge_of(int64_t sample) const {
    uint32_t hash = static_cast<uint32_t>(sample) * 0x9E3779B1u;
    hash = (hash ^ hash >> 15) * 0x2C1B3C6Du;
    const int64_t start = sample * stride_;
    if (start >= edges_) return edges_;
    return start + (static_cast<int64_t>(hash) * smaller(stride_, edges_ - start) >> 32);
  }

  Ub<int32_t> drawn_;
  int32_t id_words_, count_ = 0;
  int64_t edges_, stride_, first_ = 0;
  int64_t edge_;  // Of the next sample.
};

}  // namespace ascend_ragged::grouping
