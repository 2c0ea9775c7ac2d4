// From the best case to a folder that has been verified and audited.
#pragma once

#include "reduce/moves/anonymize.h"
#include "reduce/preflight.h"

namespace biopsy {

/// One by the judge on the files as they are shipped, and two by their `run.py`.
constexpr uint64_t kVerifications = 3;

struct Shipment {
  const ReduceOptions& options;
  const Graph& original;
  const std::vector<Recording>& samples;
  const std::vector<Path>& files_read;
  const PrivateFolder& private_folder;
  const Found& found;
  const std::optional<moves::Anonymization>& anonymization;
};

struct Held {
  bool by_audit = false;  ///< Else the files did not show the failure.
  std::string reason;
};

/// Fills in what the report says of the result. Unless it is held back, the folder is in place afterwards.
std::optional<Held> ship(Search& search, const Shipment& shipment, ReduceReport& report);

}  // namespace biopsy
