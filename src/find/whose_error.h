// Tells an error that the model or its inputs have caused from one of the runtime's own.
#pragma once

#include "find/witnesses.h"
#include "search/checker.h"

namespace biopsy {

/// A sentence if the inputs give one of the model's named dimensions two sizes; else empty.
std::string contradiction_in(const Case& subject);

/// What can be said of a case that raises an error, in words that may be shared; else empty.
std::string whose_error(Checker& checker, Witnesses& witnesses, const Question& error);

/// What to try where only the reference fails.
std::string advice_on_reference(const Case& subject, const Side& reference, const Failure& failure);

}  // namespace biopsy
