// The records of a Glow zip, as bytes.
#pragma once

#include <optional>

#include "base/zip.h"

namespace biopsy::glow {

/// The folder inside an anonymous archive. Glow's own scrambler uses it too.
constexpr std::string_view kAnonymousPrefix = "test";

struct Archive {
  struct Weight {
    Bytes proto;                ///< A TensorProto.
    std::optional<Bytes> data;  ///< Replaces its data. Only deferred weights have this.
  };

  std::string prefix{kAnonymousPrefix};
  std::vector<Weight> weights;
  std::optional<Bytes> model;      ///< Deferred weights have none.
  std::vector<NamedBytes> others;  ///< Entries that Glow does not read, under their full names.
};

bool is_archive(const Bytes& file);

Archive read_archive(const Bytes& file);

/// Throws unless the file holds deferred weights and no model.
Archive read_deferred_archive(const Bytes& file);

void write_archive(const Path& path, const Archive& archive);

/// Where the tools look for a model's deferred weights: `model.deferred.zip` for `model.zip`.
Path deferred_path(Path model);

}  // namespace biopsy::glow
