// A decoder has two ports per layer for its cache, which would bury the few that matter.
#pragma once

#include <string>
#include <vector>

namespace biopsy {

struct PortGroup {
  std::string name;  ///< "past.{0..29}.{key,value}", or that of the only member.
  std::vector<size_t> members;
};

/// Groups the cache ports of one type whose names differ only in a number and in "key" or "value". Each other port is
/// a group by itself.
std::vector<PortGroup> group_cache_ports(const std::vector<std::string>& names, const std::vector<std::string>& types);

}  // namespace biopsy
