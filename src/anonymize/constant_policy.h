// The one rule that says what becomes of a constant. It stays only as structure: where it describes shapes or wiring,
// or is a constant of a standard formula. All else is data, and so is whatever cannot be told.
#pragma once

#include "anonymize/ledger.h"
#include "anonymize/readings.h"

namespace biopsy {

struct ConstantPolicy {
  enum class Kind : uint8_t {
    kReplace,
    kKeep,
    kSplit,  ///< Its structural readers keep it, and the others get new numbers.
    kAsk,    ///< It is data, but replacing it could break the model.
  };
  Kind kind = Kind::kReplace;
  Ledger::Reason reason = Ledger::Reason::kStructure;  ///< Why it stays, where it does.
};

ConstantPolicy policy_for(const Tensor& data, const Readings& readings, const ShownSizes& sizes, bool is_quantized);

/// Whether the constant chooses elements by being set or not, so that only their number is structure.
bool is_selection(const Tensor& data, const Readings& readings);

/// Whether its numbers are structure. A check that an index is in range does not make them that.
inline bool is_read_as_structure(const Readings& readings) {
  const bool is_checked_index = readings.is_asserted && !readings.as_size && readings.as_index();
  return readings.as_structure && !is_checked_index;
}

/// Picks from an axis of up to this many, such as a box's corners or an LSTM's gates, are wiring.
constexpr int64_t kMostNamedParts = 4;

}  // namespace biopsy
