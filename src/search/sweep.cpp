#include <algorithm>

#include "search/search.h"

namespace biopsy {
namespace {

class Sweep final : public ProposalCursor {
 public:
  Sweep(std::vector<Key> items, const Removal& remove, size_t most_kept)
      : items_(std::move(items)), remove_(remove), most_kept_(most_kept), chunk_size_(items_.size()) {
    begin_round();
  }

  bool is_over() const override { return end_ == 0; }
  std::optional<Case> propose() const override {
    return remove_(std::span(items_).subspan(start(), end_ - start()), without_chunk());
  }
  void advance(bool is_accepted) override {
    if (is_accepted) items_ = without_chunk();
    end_ = start();
    is_second_half_ = !is_second_half_;
    was_accepted_ = is_accepted;
    if (end_ > 0 || chunk_size_ == 1) return;
    const size_t chunks_kept = items_.size() / chunk_size_;  // Each holds an item that has to stay.
    if (chunks_kept <= most_kept_) begin_round();
  }
  /// Two chunks make one that had to stay in the last round, so mostly just one of them can go. These chances need the
  /// fewest rounds for 2 to 12 culprits.
  double chance_of_acceptance() const override {
    if (!is_second_half_) return 0.45;
    return was_accepted_ ? 0.1 : 0.8;
  }
  std::unique_ptr<ProposalCursor> copy() const override { return std::make_unique<Sweep>(*this); }
  const std::vector<Key>& items() const { return items_; }

 private:
  void begin_round() {
    chunk_size_ = (std::min(chunk_size_, items_.size()) + 1) / 2;
    end_ = items_.size();
    is_second_half_ = false;
  }

  size_t start() const { return end_ - std::min(end_, chunk_size_); }

  std::vector<Key> without_chunk() const {
    std::vector<Key> rest = items_;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(start()), rest.begin() + static_cast<ptrdiff_t>(end_));
    return rest;
  }

  std::vector<Key> items_;
  const Removal& remove_;
  size_t most_kept_;
  size_t chunk_size_;
  size_t end_ = 0;  // Of the chunk at hand.
  bool is_second_half_ = false;
  bool was_accepted_ = false;  // The chunk before it.
};

}  // namespace

std::vector<Key> sweep(Search& search, std::vector<Key> items, const Removal& remove, size_t most_kept) {
  Sweep cursor(std::move(items), remove, most_kept);
  search.follow(cursor);
  return cursor.items();
}

}  // namespace biopsy
