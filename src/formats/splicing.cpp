#include "formats/splicing.h"

#include "formats/onnx/onnx.h"
#include "formats/onnx/splicing.h"
#include "formats/tflite/splicing.h"
#include "formats/tflite/tflite.h"

namespace biopsy {

const Splicing* splicing_for(const Format& format) {
  if (&format == &onnx_format()) return &onnx_io::splicing();
  if (&format == &tflite_format()) return &tflite::splicing();
  return nullptr;
}

}  // namespace biopsy
