#include "oracle/criterion.h"

#include <fmt/format.h>

#include "base/hash.h"

namespace biopsy {

Criterion Criterion::for_mismatch() const {
  Criterion result = *this;
  result.kinds = {Failure::Kind::kMismatch};
  result.signature.clear();
  result.needs_reference = true;
  return result;
}

uint64_t fingerprint(const Criterion& criterion) {
  const std::string reference = criterion.reference ? criterion.reference->to_string() : "";
  uint64_t hash =
      hash_text(fmt::format("{:?} {} {} {} {} {:?}", reference, criterion.exposes_values, criterion.is_group,
                            criterion.needs_reference, criterion.margin, criterion.signature));
  for (const Failure::Kind kind : criterion.kinds) hash = combine(hash, std::to_underlying(kind));
  if (criterion.only_doubts) hash = hash_text("doubts", hash);
  return criterion.is_rough ? mix(hash) : hash;
}

}  // namespace biopsy
