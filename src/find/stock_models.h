#pragma once

#include "exec/executor.h"

namespace biopsy {

/// The tiny models of this format that come with biopsy, and whose names start so. src/find/stock/make.py writes them.
std::vector<Graph> stock_models(const Executor& executor, std::string_view kind, const Format& format);

}  // namespace biopsy
