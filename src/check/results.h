// What follows from a check's cells, and how they are stored.
#pragma once

#include "base/record.h"
#include "biopsy/check.h"

namespace biopsy {

using CheckCell = CheckReport::Cell;

Record record_of(const CheckCell& cell);
/// Throws a `Json::exception` for anything else.
CheckCell cell_from(const Json& json);

/// Its converter, or else its runner.
const std::string& column_of(const CheckCell& cell);

/// The cells and the shard of a `results.json`, or of the folder with it.
CheckReport read_results(const Path& path);

/// The cells of all shards, in the order of a single run. Throws unless each shard is there once.
std::vector<CheckCell> merge_shards(const std::vector<Path>& folders);

std::vector<CheckReport::Bug> group_by_bug(const std::vector<CheckCell>& cells);

/// Marks what is new, and lists what is fixed. A column stays the same one when its release or Python changes.
void hold_to_baseline(const std::vector<CheckCell>& baseline, CheckReport& report);

}  // namespace biopsy
