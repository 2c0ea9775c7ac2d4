#pragma once

#include "anonymize/secrets.h"
#include "biopsy/audit.h"

namespace biopsy {

/// Searches a file, or every file under a folder: names, raw bytes, archive entries, and the fields of models.
AuditReport audit_path(const Path& path, const Secrets& secrets);

/// DIR.private for a repro folder, or DIR.private/01 for one of several. It need not exist.
Path private_folder_of(const Path& folder);

}  // namespace biopsy
