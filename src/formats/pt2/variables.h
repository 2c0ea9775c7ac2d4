// The way back from the versions of `mutation.h` to the file's variables, which change in place.
#pragma once

#include <map>
#include <unordered_set>

#include "formats/pt2/source.h"

namespace biopsy::pt2 {

/// A value and its later versions are one variable. An output has to keep its own name and content all the same.
class Variables {
 public:
  Variables(const Graph& graph, RegionId region);

  /// The variable that holds the value.
  const std::string& name_of(ValueId value) const;
  /// The one under which it is returned. Where that differs, the writer defines it from the other.
  const std::string& output_name(ValueId value) const;
  /// Whether it is an output whose memory a later node writes, and so has to be copied at once.
  bool is_overwritten_output(ValueId value) const { return overwritten_outputs_.contains(value); }

 private:
  void follow_writes(const Region& region);
  ValueId first_version(ValueId value) const;

  const Graph& graph_;
  std::map<ValueId, ValueId> first_versions_;
  std::unordered_set<ValueId> overwritten_outputs_;
  std::map<ValueId, std::string> renamed_;  // By first version.
  std::map<ValueId, std::string> output_names_;
};

}  // namespace biopsy::pt2
