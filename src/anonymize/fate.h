// The rule that says what becomes of a constant.
#pragma once

#include "anonymize/ledger.h"
#include "anonymize/readings.h"

namespace biopsy {

struct Fate {
  enum class Kind : uint8_t {
    kReplace,
    kKeep,
    kSplit,  ///< Its structural readers keep it, and the others get new numbers.
    kAsk,    ///< It is data, but replacing it could break the model.
  };
  Kind kind = Kind::kReplace;
  Ledger::Reason reason = Ledger::Reason::kStructure;  ///< Why it stays, where it does.
};

Fate fate_of(const Tensor& data, const Readings& readings, bool is_quantized);

}  // namespace biopsy
