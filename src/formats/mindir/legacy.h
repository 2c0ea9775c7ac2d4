// Up to release 1.6, values and types are flat arrays whose nesting is spelled out in `ref_attr_name`.
#pragma once

#include "formats/mindir/source.h"

namespace biopsy::mindir_io {

/// The attribute in the current encoding: itself, or a new message in the arena.
const AttributeProto& upgraded(const AttributeProto& proto, google::protobuf::Arena& arena);
const AttributeProto& upgraded(AttributeProto&& proto, google::protobuf::Arena& arena) = delete;

/// Whether a node's attribute is the type of its result, in either encoding.
bool is_result_type(const AttributeProto& proto);

}  // namespace biopsy::mindir_io
