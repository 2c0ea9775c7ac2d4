// The table of finders, which every command that looks for a failure goes through.
#pragma once

#include "find/findings.h"
#include "find/part_finders.h"

namespace biopsy {

struct Inquiry {
  Question open;  ///< Seeks any failure. Its case is only the side under test.
  std::vector<Case> samples;
  Witnesses& witnesses;
  bool has_generated_inputs = false;
  bool notices_costs = true;
};

/// Looks at the whole model on each sample, at later runs, and at its parts on each sample, until one fails. A failure
/// has come back, and has had its control.
Findings find_failure(Checker& checker, const Inquiry& inquiry);

/// The last of those steps, for one sample. True if a part fails.
bool find_in_parts(Checker& checker, const RecordedModel& model, size_t sample, Findings& findings);

}  // namespace biopsy
