#pragma once

#include "biopsy/common.h"

namespace biopsy {

struct AuditOptions {
  Path path;      ///< A file or a folder, as it will be sent.
  Path original;  ///< The private model.
  Path map;       ///< Says what was kept on purpose. By default the one that scramble or repro left beside `path`.
};

struct AuditReport {
  struct Hit {
    std::string file;    ///< Relative to the audited folder; "inputs.npz!x.npy" inside an archive.
    std::string place;   ///< "offset 120", or a field.
    std::string secret;  ///< What of the original was found.
  };
  std::vector<Hit> hits;
  std::vector<std::string> disclosed;
  uint64_t files = 0;
  uint64_t bytes = 0;
  Path map;  ///< The one that was used, if any.
};

/// Searches the bytes of a file or folder for the original's names, text and weights.
AuditReport audit(const AuditOptions& options);

}  // namespace biopsy
