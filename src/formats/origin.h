#pragma once

#include <any>

namespace biopsy {

/// The message or table that an object's `origin` points to. Null if there is none.
template <typename T>
const T* origin_as(const std::any& origin) {
  const auto* pointer = std::any_cast<const T*>(&origin);
  return pointer != nullptr ? *pointer : nullptr;
}

}  // namespace biopsy
