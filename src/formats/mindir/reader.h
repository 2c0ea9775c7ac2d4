#pragma once

#include "formats/mindir/source.h"

namespace biopsy::mindir_io {

/// Leaves out the nodes that only build tuples and closures, take them apart, or order side effects that the model
/// does not have. `path` locates data files.
Graph read_model(const std::shared_ptr<Source>& source, const Path& path);

}  // namespace biopsy::mindir_io
