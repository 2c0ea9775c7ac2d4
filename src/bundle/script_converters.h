// How a repro folder holds the converters of its side.
#pragma once

#include "bundle/script.h"

namespace biopsy {

/// Writes `converter_1.py` and so on, for those that are built in.
void write_converters(const Path& folder, const Side& side);

/// For those of the user's own, and for private settings.
std::vector<ScriptArgument> converter_arguments(const Side& side);

/// For the criterion.
Json converter_entries(const Side& side);

/// The part of a worker's source that a repro needs, without its docstring, and with the helpers that it imports.
std::string embedded_source(std::string_view file);

}  // namespace biopsy
