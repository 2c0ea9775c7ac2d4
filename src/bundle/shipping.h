// From the best case to a folder that has been verified and audited.
#pragma once

#include "anonymize/secrets.h"
#include "biopsy/reduce.h"
#include "bundle/provenance.h"
#include "bundle/repro_folder.h"
#include "find/witnesses.h"
#include "oracle/answer.h"
#include "reduce/anonymize.h"

namespace biopsy {

/// One by the judge on the files as they are shipped, and two by their `run.py`.
constexpr uint64_t kVerifications = 3;

struct Shipment {
  const ReduceOptions& options;
  const Graph& original;
  const std::vector<Recording>& samples;
  const Fails& found;
  const std::optional<moves::Anonymization>& anonymization;
  Witnesses& witnesses;
  const std::vector<std::string>& testimony;  ///< Sentences on who vouches for the expected values.
};

struct Shipped {
  ReduceReport public_report;  ///< As the folder has it.
  std::optional<NameMap> map;  ///< Of an anonymous folder.
  Provenance provenance;
};

struct NotShipped {
  bool is_final = false;  ///< Else the files did not show the failure, which a further search may mend.
  std::string reason;
};

/// Writes the new `folder`, and fills in what the report says of it.
std::expected<Shipped, NotShipped> ship(Search& search, const Shipment& shipment, const Path& folder,
                                        ReduceReport& report);

/// What of a runner's settings and file stays out of the folder, and could not be there by chance.
std::vector<std::string> withheld_settings(const Side& runner, const Graph& shipped, bool is_included = false);

/// Audits a file or a folder.
std::optional<NotShipped> hold_for_secrets(const Path& path, const Secrets& secrets);

}  // namespace biopsy
