// A report lists checksums, by which a later run tells the files that the user has edited, and keeps them.
#pragma once

#include <set>

#include "base/json.h"

namespace biopsy {

std::string checksum_of(const Path& file);

/// Adds the report's checksum of itself. Nothing may change after that.
void seal(Json& report);

/// False for a report without a checksum of itself.
bool is_edited(const Json& report);

/// `files` are relative to the `folder` that holds the report.
void remove_edited(std::set<Path>& files, const Path& folder, const Json& report);

}  // namespace biopsy
