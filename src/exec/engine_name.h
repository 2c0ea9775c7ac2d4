#pragma once

#include "base/file.h"
#include "exec/side.h"

namespace biopsy {

/// Devices keep compiled engines under a model's file name and its values' names, which a cut or new weights need not
/// change. While this lives, a model that biopsy has written has a second name, which no other content or runner has.
class EngineName {
 public:
  EngineName(const Path& model, const Side& runner);
  EngineName(const EngineName&) = delete;
  EngineName& operator=(const EngineName&) = delete;
  ~EngineName();

  /// The user's own file keeps its name, since nothing may be written beside it.
  const Path& file() const { return file_; }
  /// Puts the real name back into what a runtime has said.
  void restore(std::string& text) const;

 private:
  Path model_;
  Path file_;
};

}  // namespace biopsy
