// A shader on disk: template text, or JSON that also holds the lists.
#pragma once

#include "base/record.h"
#include "biopsy/shader.h"

namespace biopsy {
Record record_of(const Shader& shader);
}

namespace biopsy::shader {

struct File {
  Shader shader;
  bool is_json = false;

  static File read(const Path& path);
  std::string text() const;
};

}  // namespace biopsy::shader
