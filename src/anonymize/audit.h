#pragma once

#include "anonymize/secrets.h"
#include "biopsy/audit.h"

namespace biopsy {

/// Searches a file, or every file under a folder: names, raw bytes, archive entries, and the fields of models.
AuditReport audit_path(const Path& path, const Secrets& secrets);

}  // namespace biopsy
