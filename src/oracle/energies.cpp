#include "oracle/energies.h"

#include <algorithm>

#include "base/vectorised.h"

namespace biopsy {

namespace {

struct Squares {
  double signal = 0;
  double noise = 0;
  double actual = 0;
  double fills = 0;
};

BIOPSY_VECTORISED Squares squares_of(std::span<const double> got, std::span<const double> wanted) {
  double signal = 0;
  double noise = 0;
  double actual = 0;
  double fills = 0;
#pragma omp simd reduction(+ : signal, noise, actual, fills)
  for (size_t i = 0; i < wanted.size(); ++i) {
    signal += wanted[i] * wanted[i];
    noise += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    actual += got[i] * got[i];
    fills += std::abs(wanted[i]) < kLeastFill ? 0 : 1;
  }
  return {signal, noise, actual, fills};
}

}  // namespace

void Energies::add(std::span<const double> got, std::span<const double> wanted) {
  const auto [signal, noise, actual, fills] = squares_of(got, wanted);
  if (fills == 0 && std::isfinite(actual)) {
    ordinary_ = ordinary_ + Sums{signal, noise, actual, wanted.size()};
    return;
  }
  for (size_t i = 0; i < wanted.size(); ++i) add(got[i], wanted[i]);
}

Energies::Sums Energies::Sums::operator+(const Sums& more) const {
  return {signal + more.signal, noise + more.noise, actual + more.actual, count + more.count};
}

Energies& Energies::operator+=(const Energies& more) {
  ordinary_ = ordinary_ + more.ordinary_;
  large_ = large_ + more.large_;
  as_fills_ = as_fills_ + more.as_fills_;
  return *this;
}

bool Energies::has_fills() const {
  // The tail of one distribution never lies ten times as far out as its bulk.
  constexpr double kLeastGap = 10 * 10;
  return large_.count > 0 && ordinary_.count > 0 && large_.mean_square() >= kLeastGap * ordinary_.mean_square();
}

double Energies::root_mean_square() const { return std::sqrt((has_fills() ? ordinary_ : pooled()).mean_square()); }

Energies::Sums Energies::decisive() const {
  if (!has_fills()) return pooled();
  return as_fills_.noise_ratio() > ordinary_.noise_ratio() ? as_fills_ : ordinary_;
}

double Energies::cosine() const {
  const Sums sums = decisive();
  if (sums.noise == 0) return 1;
  const double norms = std::sqrt(sums.actual) * std::sqrt(sums.signal);
  if (norms == 0 || std::isinf(sums.noise)) return 0;
  return std::clamp((sums.actual + sums.signal - sums.noise) / 2 / norms, -1.0, 1.0);
}

double Energies::strict_sqnr_db() const { return -10 * std::log10(std::max(noise_ratio(), pooled().noise_ratio())); }

}  // namespace biopsy
