#pragma once

#include "bundle/repro_folder.h"

namespace biopsy {

/// The first of the format's scripts that fails when it is run, else the last. None for a runner that they cannot
/// stand for.
PlainScript find_plain_script(const ReproContent& content, Executor& executor);

}  // namespace biopsy
