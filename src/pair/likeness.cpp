#include "pair/likeness.h"

#include <algorithm>

#include "base/hash.h"

namespace biopsy::conversion {
namespace {

/// With these, an SQNR is known to some 0.3 dB, and a fault in a hundredth of the elements shows.
constexpr uint64_t kPlaces = 1024;
/// Most pairs have nothing in common, which shows in these few.
constexpr size_t kFirstLook = 48;
/// Equal tensors get this, so that figures can be subtracted.
constexpr double kEqualDb = 160;

uint64_t place(uint64_t number, uint64_t count) {
  // A prime, so that a small tensor's places are all its elements, but scattered.
  constexpr uint64_t kStep = 2'654'435'761;
  return count <= kPlaces ? number * kStep % count : combine(count, number) % count;
}

/// For each order, the real numbers that it puts at the places.
std::vector<std::vector<double>> numbers_at_places(const Tensor& tensor, const Coding& coding,
                                                   std::span<const Reordering> orders) {
  // To read one number takes as long as some hundreds in a row.
  constexpr uint64_t kNumbersPerRead = 256;
  const uint64_t count = tensor.number_count();
  const bool reads_all = count <= kNumbersPerRead * kPlaces * orders.size();
  const std::vector<double> all = read_real(tensor, coding, 0, reads_all ? count : 0);
  std::vector<std::vector<double>> found;
  for (const Reordering& order : orders) {
    std::vector<double>& numbers = found.emplace_back(std::min(count, kPlaces));
    for (size_t i = 0; i < numbers.size(); ++i) {
      const uint64_t source = order.source_of(place(i, count));
      numbers[i] = reads_all ? all[source] : read_real(tensor, coding, source, 1)[0];
    }
  }
  return found;
}

double sqnr_between(const std::vector<double>& got, const std::vector<double>& wanted) {
  constexpr double kUnlikeRatio = 1.5;
  Energies energies;
  for (size_t i = 0; i < wanted.size(); ++i) {
    energies.add(got[i], wanted[i]);
    if (i == kFirstLook && energies.noise_ratio() > kUnlikeRatio) break;
  }
  return std::min(energies.sqnr_db(), kEqualDb);
}

}  // namespace

Glimpse glimpse_of(const Tensor& tensor, const Coding& coding) {
  const Reordering as_it_is;
  return {tensor.shape, numbers_at_places(tensor, coding, {&as_it_is, 1})[0]};
}

double Resemblance::weight() const { return std::clamp(sqnr_db, 0.0, kExactAcrossFormatsDb); }

Likeness::Likeness(const Pair::Member& original) : original_(original) {
  for (const NodeId node : original.flow.topological_order(kMainRegion)) {
    for (const ValueId id : original.graph().nodes[node].outputs) {
      if (original.is_varying(id)) by_size_[original.first_tensor(id)->count()].push_back(id);
    }
  }
}

const std::vector<ValueId>& Likeness::of_size(uint64_t count) const {
  static const std::vector<ValueId> none;
  const auto found = by_size_.find(count);
  return found != by_size_.end() ? found->second : none;
}

const std::vector<Reordering>& Likeness::orders(ValueId original, const Shape& shape) {
  const auto [entry, is_new] = orders_.try_emplace({original_.first_tensor(original)->shape, shape});
  if (is_new) entry->second = reorderings_between(entry->first.first, shape);
  return entry->second;
}

Resemblance Likeness::to(ValueId original, const Glimpse& glimpse, size_t order) {
  const std::vector<Reordering>& all = orders(original, glimpse.shape);
  const auto [entry, is_new] = numbers_.try_emplace({original, glimpse.shape});
  if (is_new) entry->second = numbers_at_places(*original_.first_tensor(original), original_.coding(original), all);
  return {original, &all[order], sqnr_between(glimpse.numbers, entry->second[order])};
}

Resemblance Likeness::to(ValueId original, const Glimpse& glimpse) {
  Resemblance best;
  for (size_t order = 0, count = orders(original, glimpse.shape).size(); order < count; ++order) {
    const Resemblance found = to(original, glimpse, order);
    if (order == 0 || found.sqnr_db > best.sqnr_db) best = found;
  }
  return best;
}

Resemblance Likeness::closest(const Glimpse& glimpse, const std::function<bool(ValueId)>& is_preferred) {
  Resemblance best;
  for (const ValueId id : of_size(element_count(glimpse.shape))) {
    if (!original_.is_activation(id)) continue;
    const Resemblance found = to(id, glimpse);
    const bool is_tie = best.original != kNone && found.sqnr_db == best.sqnr_db;
    if (found.sqnr_db > best.sqnr_db || (is_tie && !is_preferred(best.original) && is_preferred(id))) best = found;
  }
  return best;
}

}  // namespace biopsy::conversion
