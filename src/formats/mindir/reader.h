#pragma once

#include "formats/mindir/source.h"

namespace biopsy::mindir_io {

/// Leaves out the nodes that only build tuples and closures, take them apart, or order side effects that the model
/// does not have. `path` locates data files.
///
/// - A tuple result with its TupleGetItem nodes is one node, without the outputs that nothing reads.
/// - MakeTuple or MakeList as an operand is several inputs of its reader.
/// - A Constant is a value if it is a tensor, a number or a row of numbers. Any other, and a function as an operand, is
///   the attribute `operand_N` of its reader.
/// - A call of a Switch among Partial nodes is one Call, with a region for each branch.
Graph read_model(const std::shared_ptr<Source>& source, const Path& path);

}  // namespace biopsy::mindir_io
