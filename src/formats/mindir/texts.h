#pragma once

#include "formats/mindir/source.h"
#include "formats/protobuf/reflection.h"

namespace biopsy::mindir_io {

const protobuf::PolicyTable& text_policies();

/// Gives names without the prefixes that say what they name, and leaves out those that the writer made up.
void for_each_text(const ModelProto& model, const std::function<void(const Text&)>& visit);

}  // namespace biopsy::mindir_io
