// Element types, devices and the declarations of tensors.
#pragma once

#include "formats/pt2/source.h"

namespace biopsy::pt2 {

Type element_type(int64_t number);
int64_t dtype_number(const Type& type);
/// In bytes; 0 for a type that is newer than biopsy.
uint64_t element_size(const Type& type);

/// The name in `torch` of a member of the enumeration that arguments with this tag hold. Empty if there is none.
std::string_view enumerator_name(std::string_view tag, int64_t number);
int64_t enumerator_number(std::string_view tag, std::string_view name);

Device read_device(const Document& device);
Document device_document(const Device& device);
/// "cuda:0"
std::string device_name(const Device& device);
Device device_named(const std::string& name);
/// A vendor can give its own device any name.
bool is_public_device(const Device& device);

/// From a `TensorMeta`.
Declaration declare_tensor(const Document& meta);
/// From a `SymInt`, `SymFloat` or `SymBool`.
Declaration declare_number(Form form, const Document& symbolic);

}  // namespace biopsy::pt2
