#include "oracle/energies.h"

#include <algorithm>

namespace biopsy {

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
