// The parts that several reports share.
#pragma once

#include <string>
#include <vector>

#include "anonymize/disclosure.h"
#include "base/record.h"
#include "base/text.h"
#include "biopsy/coverage.h"
#include "exec/failure.h"

namespace biopsy {

std::string to_text(const TensorSummary& summary);
Record record_of(const TensorSummary& summary);

/// "Judged 40 of 42 nodes, ...". Empty where no sample was counted.
std::string describe(const Coverage& coverage);
std::vector<std::string> describe_unwitnessed(const Coverage& coverage);
/// That as a line.
std::string to_text(const Coverage& coverage);
Record record_of(const Coverage& coverage);

struct ByteChange {
  uint64_t before = 0;
  uint64_t after = 0;
};
Record record_of(const ByteChange& bytes);

}  // namespace biopsy
