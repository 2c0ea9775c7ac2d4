// Shader templates of the TFLite GPU (OpenGL) delegate: GLSL with `$...$` blocks, and the names that those refer to.
#pragma once

#include "biopsy/common.h"

namespace biopsy {

struct Shader {
  std::string source;
  std::vector<std::string> parameters;
  std::vector<std::string> objects;
  std::vector<std::string> shared;

  bool operator==(const Shader&) const = default;
};

using NameFunction = std::function<std::string(const std::string&)>;

/// Calls `new_name` once per parameter and then once per object, built-in names aside. The lists keep their order.
/// Throws `Error` for a malformed block, and for names that are duplicate or would collide.
Shader rename(const Shader& shader, const NameFunction& new_name);

/// Appends `incoming` to `target`, under the names that the delegate gives it when it fuses the two.
Shader merge(const Shader& target, const Shader& incoming);

struct ShaderRenameOptions {
  Path file;                            ///< Template text, or JSON with the fields of `Shader`.
  std::vector<std::string> parameters;  ///< These three add to the file's lists. An item may be "a,b".
  std::vector<std::string> objects;
  std::vector<std::string> shared;
  std::string prefix;
  std::string suffix;
  std::vector<std::string> to;  ///< "old=new"
  bool scramble = false;
  Path output;  ///< If empty, only the report holds the result.
  Path map;     ///< If empty, OUTPUT.private.json, or FILE.private.json without an output.
  bool force = false;
};

struct ShaderMergeOptions {
  Path target;
  Path incoming;
  Path output;
  bool force = false;
};

struct ShaderReport {
  Shader shader;
  std::string text;  ///< The shader in the form that it was read in.
  Path output;
  Path map;
  std::vector<std::string> warnings;
};

ShaderReport rename_shader(const ShaderRenameOptions& options);
ShaderReport merge_shaders(const ShaderMergeOptions& options);

}  // namespace biopsy
