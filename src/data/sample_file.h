// One file of inputs or outputs, in any form.
#pragma once

#include "data/ports.h"

namespace biopsy {

struct SampleFile {
  enum class Form : uint8_t {
    kArrays,
    kTestData,  ///< One value in the format's own form. Its name may be one that the model no longer has.
    kRaw,       ///< Its one array holds bytes, which `read_raw_files` gives a type and a shape.
  };

  Form form = Form::kArrays;
  std::vector<Arrays> samples;

  /// Null unless it holds exactly one.
  const NamedDatum* lone_array() const;
};

/// Goes by the content, and takes the file for raw numbers only if that says nothing and its name says so.
SampleFile read_sample_file(const Path& path, const PortList& ports);

}  // namespace biopsy
