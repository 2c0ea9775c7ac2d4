// Where the time goes. With BIOPSY_TRACE=FILE, each stage and each run is appended to that file as a trace event, in
// the form that Perfetto and chrome://tracing open.
#pragma once

#include <string_view>

#include "base/json.h"
#include "base/process.h"

namespace biopsy {

/// Enters what has lasted from `start` until now.
void trace(std::string_view name, Clock::time_point start = Clock::now(), const Json& details = Json::object());

}  // namespace biopsy
