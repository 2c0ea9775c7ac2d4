#pragma once

#include "find/part_finders.h"

namespace biopsy {

/// Whether a wrong part of the main region changes the model's outputs. The reference runs the rest of the model twice:
/// on the part's right results, and on its wrong ones.
std::optional<bool> changes_outputs(Checker& checker, const RecordedModel& model, const Fails& part);

/// As a sentence.
std::string effect_on_outputs(bool changes_them);

}  // namespace biopsy
