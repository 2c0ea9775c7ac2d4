#pragma once

#include "biopsy/common.h"

namespace biopsy {

enum class NamingMethod : uint8_t {
  kTag,      ///< X__0, N__0, ...
  kPad,      ///< Numbered, and padded to the old length where that is possible.
  kLetters,  ///< Redraws capital letters only. The rest of each name stays readable.
};

struct ScrambleOptions {
  Path model;
  Path output;
  Path map;  ///< OUTPUT.private.json if empty.
  NamingMethod method = NamingMethod::kTag;
  bool keep_weights = false;
  OpaquePolicy opaque = OpaquePolicy::kRefuse;
  std::vector<Path> data;  ///< Recorded inputs and outputs to rename; each is written to OUTPUT.<its file name>.
  uint64_t seed = 0;
  bool force = false;
  bool zero_weights = false;  ///< Zeros instead of seeded numbers, so that the model compresses to almost nothing.
};

struct ScrambleReport {
  Path model;
  Path map;
  std::vector<Path> data;
  Disclosure disclosure;
};

/// Writes the model with new names and weights and no other text, and a private map of the names.
ScrambleReport scramble(const ScrambleOptions& options);

struct UnscrambleOptions {
  Path map;
  Path file;  ///< A text file, a model or an .npz file. If empty, `text` is translated.
  std::string text;
  Path output;  ///< Required except for text. If empty, the report holds the text.
  bool force = false;
};

struct UnscrambleReport {
  std::string text;
  uint64_t replaced = 0;
  Path output;
  std::vector<std::string> warnings;
};

/// Puts the original names back.
UnscrambleReport unscramble(const UnscrambleOptions& options);

}  // namespace biopsy
