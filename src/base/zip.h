#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "biopsy/common.h"

namespace biopsy {

struct NamedBytes {
  std::string name;
  Bytes content;
};

/// Whether the bytes end like a zip archive. Other data may come before it.
bool ends_with_zip(const Bytes& bytes);

/// The archive's files in stored order, each read on demand.
std::vector<NamedBytes> read_zip(const Bytes& archive);

/// For parsers that jump about, which a compressed stream makes slow: the entry, in a scratch file if need be.
Bytes unpacked(const Bytes& entry);

/// Writes the entries uncompressed and with a fixed date, so equal content gives equal bytes.
void write_zip(const Path& path, const std::vector<NamedBytes>& entries);

}  // namespace biopsy
