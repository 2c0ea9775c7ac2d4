// Files for a worker on another machine.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/json.h"

namespace biopsy {

/// The bytes that one worker has been sent, which it keeps one after the other.
class FarStore {
 public:
  /// Where the worker has this content. If it is new, it is added to `news`, which the caller has to send.
  uint64_t offset_of(const Bytes& piece, std::vector<Bytes>& news);

 private:
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> offsets_;  // By size and hash.
  uint64_t size_ = 0;
};

/// The files of one job. Each `add_` returns the path under which the worker will find the file.
class Parcel {
 public:
  /// For a worker on this machine, to which nothing has to be sent.
  Parcel() = default;
  Parcel(FarStore& store, Path far_folder) : store_(&store), far_folder_(std::move(far_folder)) {}

  /// With its data files.
  Path add_model(const Path& model);
  Path add_arrays(const Path& file);
  /// With the modules beside it that it imports.
  Path add_script(const Path& script);
  /// All that lies in the folder of a repro's model.
  Path add_repro_folder(const Path& model);

  /// For each file, the ranges of the store that it consists of.
  const Json& recipes() const { return recipes_; }
  const std::vector<Bytes>& news() const { return news_; }
  /// A message of the worker's, with this machine's paths in place of its own.
  std::string localised(std::string message) const;

 private:
  Path add(const Path& folder, const std::vector<Path>& files, const std::vector<Bytes>& tensors);

  FarStore* store_ = nullptr;
  Path far_folder_;
  std::vector<Path> folders_;
  Json recipes_ = Json::object();
  std::vector<Bytes> news_;
};

/// Cuts the file where one of the tensors starts or ends, so that a weight is the same piece in every cut of a model.
std::vector<Bytes> split_at_tensors(const Bytes& file, const std::vector<Bytes>& tensors);

}  // namespace biopsy
