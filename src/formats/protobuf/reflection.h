// What the protobuf formats do to any message, through its descriptor.
#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <initializer_list>
#include <map>

#include "graph/format.h"

namespace biopsy::protobuf {

/// Copies all but the `written` fields, unknown ones included: what a faithful writer keeps without understanding it.
/// A written string that was present is set to empty, so that its presence survives.
void copy_residue(const google::protobuf::Message& from, google::protobuf::Message& to,
                  std::initializer_list<int> written);

/// Keyed by "Message.field".
using PolicyTable = std::map<std::string, FieldPolicy, std::less<>>;

/// From each policy's fields, separated by spaces.
PolicyTable policy_table(std::initializer_list<std::pair<FieldPolicy, std::string_view>> rows);

/// Every string and bytes field that the root message can reach.
std::vector<std::pair<std::string, std::optional<FieldPolicy>>> list_text_fields(
    const google::protobuf::Descriptor& root, const PolicyTable& policies);

/// Visits every string and bytes value in the message, unknown fields included and data fields left out.
void for_each_text(const google::protobuf::Message& message, const PolicyTable& policies,
                   const std::function<void(const Text&)>& visit);

}  // namespace biopsy::protobuf
