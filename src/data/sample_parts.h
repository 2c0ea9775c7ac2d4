// A sample that comes as one file for each input or output.
#pragma once

#include "data/input_constraints.h"
#include "data/sample_file.h"

namespace biopsy {

struct SamplePart {
  Path name;  ///< For messages; empty where the caller names the file.
  SampleFile::Form form = SampleFile::Form::kArrays;
  NamedDatum array;  ///< Under the name that the file holds, if any.
  ValueId port = kNone;
  ValueId port_by_file_name = kNone;
};

/// Nothing unless the file holds one value, and its content, its name or the model says whose that is.
std::optional<SamplePart> as_part(const Path& path, const SampleFile& file, const PortList& ports);

/// Under the ports' names.
Arrays join_parts(const std::vector<SamplePart>& parts, const PortList& ports, const InputConstraints& constraints,
                  std::vector<std::string>& warnings);

}  // namespace biopsy
