// Mutations that keep a file's framing intact. Changing bytes alone seldom gets past a length or a checksum.
#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <string>

#include "base/hash.h"
#include "biopsy/common.h"

namespace biopsy::fuzz {

using Mutator = std::function<std::string(std::string, Random&)>;

/// libFuzzer's own.
std::string mutate_bytes(std::string data, Random& random);

/// Changes, repeats or removes one field, at any depth.
std::string mutate_message(std::string data, const google::protobuf::Message& type, Random& random);

/// Changes, repeats or removes one part of a JSON document, or puts another part of it in its place.
std::string mutate_json(std::string data, Random& random);

/// Changes one entry of a zip archive, which is written again in `scratch`.
std::string mutate_entry(std::string data, const std::function<Mutator(const std::string& name)>& mutator_for,
                         const Path& scratch, Random& random);

}  // namespace biopsy::fuzz
