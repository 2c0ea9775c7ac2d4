#include "formats/glow/metadata.h"

#include <fmt/format.h>

#include <map>

#include "base/text.h"

namespace biopsy::glow {
namespace {

constexpr std::string_view kCountKey = "numPartitions";
constexpr std::string_view kOptionCount = "numBackendSpecificOpts";

/// From the names in the file to those in the graph.
std::map<std::string, std::string> partition_names(const Graph& graph) {
  std::map<std::string, std::string> names;
  for (const NodeId id : graph.main().nodes) {
    for (const Attribute& attribute : graph.nodes[id].attributes) {
      const auto* origin = origin_as<onnx::AttributeProto>(attribute.origin);
      const auto* name = std::get_if<std::string>(&attribute.value);
      if (attribute.name == kPartitionAttribute && origin != nullptr && name != nullptr) names[origin->s()] = *name;
    }
  }
  return names;
}

}  // namespace

void write_partitions(const Graph& graph, onnx::ModelProto& model) {
  if (!graph.edited && !graph.anonymous && !graph.renamed) return;
  const auto& stated = source_of(graph).model->metadata_props();
  const std::map<std::string, std::string> names = partition_names(graph);
  std::map<size_t, size_t> numbers;  // Old to new.
  for (const auto& entry : stated) {
    const auto key = PartitionKey::parse(entry.key());
    if (key && key->setting == "name" && names.contains(entry.value())) numbers[key->index] = 0;
  }
  for (size_t next = 0; auto& [old, number] : numbers) number = next++;

  model.clear_metadata_props();
  const auto add = [&](const std::string& key, const std::string& value) {
    auto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  };
  for (const auto& entry : stated) {
    const auto key = PartitionKey::parse(entry.key());
    if (entry.key() == kCountKey) {
      if (!numbers.empty()) add(entry.key(), std::to_string(numbers.size()));
    } else if (!key) {
      if (!graph.anonymous) add(entry.key(), entry.value());
    } else if (numbers.contains(key->index)) {
      const std::string new_key = fmt::format("partition_{}_{}", numbers[key->index], key->setting);
      if (key->setting == "name") {
        if (names.contains(entry.value())) add(new_key, names.at(entry.value()));
      } else if (graph.anonymous && key->setting == kOptionCount) {
        add(new_key, "0");  // The options are free text.
      } else if (!graph.anonymous || is_public_value(entry)) {
        add(new_key, entry.value());
      }
    }
  }
}

bool is_public_key(const std::string& key) {
  const auto parsed = PartitionKey::parse(key);
  if (!parsed) return key == kCountKey;
  return parsed->is_number() || parsed->setting == kOptionCount || is_one_of(parsed->setting, "name backendName");
}

bool is_public_value(const onnx::StringStringEntryProto& entry) {
  const auto key = PartitionKey::parse(entry.key());
  return key && (key->setting == "backendName" || (key->is_number() && parse_number<int64_t>(entry.value())));
}

}  // namespace biopsy::glow
