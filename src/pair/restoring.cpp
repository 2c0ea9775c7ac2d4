#include "pair/restoring.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "base/bisect.h"
#include "exec/executor.h"

namespace biopsy::conversion {
namespace {

double noise_at(double sqnr_db) { return std::pow(10, -sqnr_db / 10); }

class Chooser {
 public:
  Chooser(const std::vector<Restorable>& restorables, double target_db,
          const std::function<Quality(const Choice&)>& measure)
      : target_db_(target_db), measure_(measure) {
    for (const Restorable& restorable : restorables) {
      if (restorable.is_required) {
        required_.insert(restorable.segment);
      } else {
        by_harm_.push_back(restorable);
      }
    }
  }

  Restoration run() && {
    try {
      const Choice best = search();
      return {best, tried_};
    } catch (const OutOfBudget&) {
      return {best_so_far(), tried_, /*out_of_budget=*/true};
    }
  }

 private:
  Choice search() {
    quality_of({});
    const std::optional<Choice> by_harm = smallest_from(by_harm_);
    if (!by_harm) return closest();
    const std::optional<Choice> by_price = smallest_from(by_harm_per_byte());
    // Fewer and guiltier layers are worth a few bytes, since they carry over to other inputs.
    constexpr double kLeastSaving = 0.005;
    const auto bytes_of = [&](const Choice& choice) { return static_cast<double>(quality_of(choice).bytes); };
    const bool saves = by_price && bytes_of(*by_price) < (1 - kLeastSaving) * bytes_of(*by_harm);
    return saves ? *by_price : *by_harm;
  }

  Choice closest() const {
    const auto sqnr_of = [](const auto& entry) { return entry.second.sqnr_db; };
    return tried_.empty() ? Choice() : std::ranges::max_element(tried_, {}, sqnr_of)->first;
  }

  Choice best_so_far() const {
    Choice best = closest();
    for (const auto& [choice, quality] : tried_) {
      if (suffices(quality) && (quality.bytes < tried_.at(best).bytes || !suffices(tried_.at(best)))) best = choice;
    }
    return best;
  }

  const Quality& quality_of(const Choice& choice) {
    if (!tried_.contains(choice)) tried_.emplace(choice, measure_(choice));
    return tried_.at(choice);
  }

  bool suffices(const Quality& quality) const { return quality.sqnr_db >= target_db_ && !quality.misses_other_targets; }
  bool reaches(const Choice& choice) { return suffices(quality_of(choice)); }

  std::vector<Restorable> by_harm_per_byte() const {
    // Segments without weights are not free either, or they would all come first.
    constexpr double kShareOfMean = 0.05;
    double floor = 1;
    for (const Restorable& restorable : by_harm_) {
      floor += kShareOfMean * static_cast<double>(restorable.extra_bytes) / static_cast<double>(by_harm_.size());
    }
    std::vector<Restorable> order = by_harm_;
    std::ranges::stable_sort(order, std::greater(), [&](const Restorable& restorable) {
      return noise_at(restorable.sqnr_db) / (floor + static_cast<double>(restorable.extra_bytes));
    });
    return order;
  }

  Choice head_of(std::span<const Restorable> order, size_t length) const {
    Choice choice = required_;
    for (const Restorable& restorable : order.first(length)) choice.insert(restorable.segment);
    return choice;
  }

  std::optional<Choice> smallest_from(std::span<const Restorable> order) {
    const auto is_enough = [&](size_t length) { return reaches(head_of(order, length)); };
    size_t too_few = 0;
    size_t length = 0;
    while (!is_enough(length)) {
      if (length == order.size()) return std::nullopt;
      too_few = length;
      length = std::min(std::max<size_t>(2 * length, 1), order.size());
    }
    length = bisect(too_few, length, is_enough);
    return without_spare(head_of(order, length), {order.begin(), order.begin() + static_cast<ptrdiff_t>(length)});
  }

  Choice without_spare(Choice choice, std::vector<Restorable> members) {
    std::ranges::reverse(members);
    std::ranges::stable_sort(members, std::greater(), &Restorable::extra_bytes);
    for (const Restorable& member : members) {
      // Noise powers add up to within a decibel or so, which spares the runs that have no hope.
      constexpr double kLeastShare = 0.25;
      const double hoped = noise_at(quality_of(choice).sqnr_db) + kLeastShare * noise_at(member.sqnr_db);
      if (hoped > noise_at(target_db_ - 1)) continue;
      Choice smaller = choice;
      smaller.erase(member.segment);
      if (reaches(smaller)) choice = std::move(smaller);
    }
    return choice;
  }

  double target_db_;
  const std::function<Quality(const Choice&)>& measure_;
  Choice required_;
  std::vector<Restorable> by_harm_;
  std::map<Choice, Quality> tried_;
};

}  // namespace

Restoration choose_restored(const std::vector<Restorable>& restorables, double target_db,
                            const std::function<Quality(const Choice&)>& measure) {
  return Chooser(restorables, target_db, measure).run();
}

}  // namespace biopsy::conversion
