// SQNR and cosine, in a form that a mask cannot fool.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

namespace biopsy {

/// A number this large may be a mask's fill. The mildest in use is -10,000, to which a score has been added.
constexpr double kLeastFill = 9000;

/// Sums of squares, over the places where the expected number is finite. Fills would drown the error of all other
/// numbers, so where they stand apart from those, each kind is measured by itself and the worse one counts.
class Energies {
 public:
  void add(double got, double wanted) {
    if (std::abs(wanted) < kLeastFill) {
      ordinary_.add(got, wanted);
    } else if (std::isfinite(wanted)) {
      large_.add(got, wanted);
      const bool still_masks = wanted < 0 && got <= -kLeastFill && std::isfinite(got);
      as_fills_.add(still_masks ? wanted : got, wanted);
    }
  }
  void add(std::span<const double> got, std::span<const double> wanted);
  /// For a value of another shape, or none.
  void ruin() { ordinary_.noise = HUGE_VAL; }
  Energies& operator+=(const Energies& more);

  /// Also for a new NaN or infinity.
  bool is_ruined() const { return std::isinf(ordinary_.noise + large_.noise); }
  bool is_empty() const { return pooled().signal == 0 && pooled().noise == 0; }
  bool has_fills() const;
  /// Of the expected numbers that are no fills.
  double root_mean_square() const;

  /// Noise over signal, which adds up over independent sources of error.
  double noise_ratio() const { return decisive().noise_ratio(); }
  double sqnr_db() const { return -10 * std::log10(noise_ratio()); }
  double cosine() const;
  /// Here a fill that has become another fill counts as an error too.
  double strict_sqnr_db() const;

 private:
  struct Sums {
    double signal = 0;
    double noise = 0;
    double actual = 0;
    uint64_t count = 0;

    void add(double got, double wanted) {
      ++count;
      signal += wanted * wanted;
      noise += std::isfinite(got) ? (got - wanted) * (got - wanted) : HUGE_VAL;
      actual += std::isfinite(got) ? got * got : 0;
    }
    Sums operator+(const Sums& more) const;
    double noise_ratio() const { return noise > 0 ? noise / signal : 0; }
    double mean_square() const { return signal / static_cast<double>(count); }
  };

  Sums pooled() const { return ordinary_ + large_; }
  Sums decisive() const;

  Sums ordinary_;
  Sums large_;
  Sums as_fills_;  // The large numbers again, where one fill is as good as another.
};

}  // namespace biopsy
