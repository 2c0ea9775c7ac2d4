#pragma once

#include "anonymize/secrets.h"
#include "biopsy/cause.h"
#include "exec/side.h"

namespace biopsy {

/// The cause as an anonymous folder may show it. A private build has optimisers of its own, and all that a custom
/// runner tells is text from outside.
Cause public_cause(Cause cause, const Side& side, const Secrets& secrets);

}  // namespace biopsy
