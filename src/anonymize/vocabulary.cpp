#include "anonymize/vocabulary.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <unordered_set>

#include "base/declared_tools.h"
#include "base/text.h"

namespace biopsy {
namespace {

/// Plain English. It leaves out names of people, places, products and trades.
constexpr std::string_view kEnglish =
    "a about above accept access according account accumulate across actual add additional address adjust after again "
    "against agree ahead all allow almost alone along already also alter alternative although always ambiguous among "
    "amount an and another any anything anywhere appear append applicable apply appropriate approximate arbitrary are "
    "aren around as ask assign associate assume at attach attempt automatic available average avoid away back bad base "
    "basic be because become been before begin behavior behaviour behind being belong below beside best better between "
    "beyond big both bottom bound boundary break bring broke broken build built busy but by calculate call came can "
    "cancel cannot capable capacity care carry case catch caught cause certain chain change check checksum choice "
    "choose chosen clean clear close collect combination combine come common compare comparison compatibility "
    "compatible complete complex compose compute concrete condition confirm conflict connect consecutive consider "
    "consist consistency consistent construct consume contain content continue correct correspond corrupt could couldn "
    "count cover create current cut cycle cyclic dead deal decide declare decrease deduce deep default define "
    "definition delete deny depend dependency dependent deprecate depth derive describe description design destination "
    "destroy detail detect determine did didn differ difference different direct direction disable disagree discard "
    "disclose disclosure distinct divide divisible do does doesn don done down drop due duplicate during each early "
    "edge effect eg either else empty enable encounter end enforce enough ensure enter entire entry equal equivalent "
    "etc even ever every exact example exceed except exclude exclusive exhaust exist expect experimental explain "
    "explicit extend external extra fact fail failure fall false far fast fault feature few field fill final find "
    "finish first fit fix follow for forbid forbidden force form format forward found free frequency from full further "
    "general generate get give given go goes gone good got great group had half handle happen hard has hasn have haven "
    "held help here hidden high hint hold how however identical identify ie if ignore illegal immediate implement "
    "implementation implicit imply impossible improper in include inclusive incompatible incomplete inconsistent "
    "incorrect increase independent indicate individual infer information initial inner insert inside instead "
    "insufficient intend intermediate internal into invalid involve is isn issue it item its itself just keep kept "
    "kind know known lack large last late latest lead least leave left legal length less let level like likely limit "
    "limitation line list little live ll local locate location long look lose lost low made main make malformed "
    "mandatory manual many match maximum may mean meet message method middle might minimum mismatch miss missing mix "
    "mode modify more most move much multiple must name near necessary need negative neither nest never new next no "
    "non none nor normal not note nothing now number numeric observe obtain occur odd of off offer often old omit on "
    "once one only onto open option optional or order original other otherwise our out outer outside over overlap "
    "override own pair part partial particular pass past per perform perhaps permission permit place placement plain "
    "please point position positive possible potential prefer prepare presence present preserve prevent previous prior "
    "probable problem proceed produce progress proper provide purpose put quite raise ran random range rate rather "
    "ratio re reach read ready real reason receive recognise recognize recommend record refer refuse regular reject "
    "relate relative remain remove repeat replace report represent representation request require requirement reserve "
    "resolve respect rest restrict result retry return reverse right rough round rule run safe said same satisfy save "
    "say second see seem seen select self send separate set setting several shall share short should shouldn show "
    "shown side similar simple since single size skip slow small so some something soon source special specific "
    "specify standard start state statement stay step still stop store strict such sufficient suggest suitable supply "
    "support suppose sure switch take taken tell temporary than that the their them then there therefore these they "
    "third this those though three through throw thrown time to together too top total treat tried true try turn twice "
    "two unable under understand unique unless until up update upon upper us usage use usual valid validate validation "
    "ve verification verify very via violate violation visible vs wait want was wasn way we well went were what when "
    "where whether which while who whole whose why wide will with within without won work would write written wrong "
    "wrote yet you your zero";

/// What programs say when they fail.
constexpr std::string_view kComputing =
    "abort abs action alias align alignment alloc allocate allocation allocator api arena arg argument arithmetic "
    "array assert assertion async attr attribute backend backtrace binary bind binding bit block body bool boolean "
    "branch buf buffer bug builder builtin bus byte cache callback capi cast char class cleanup code codegen command "
    "compilation compile compiler config configuration const constant constraint constructor context conversion "
    "convert converter copy core corruption cpp crash critical ctx data debug decode def dereference desc descriptor "
    "deserialize device dict dictionary dir directory dispatch division double driver dst dummy dump dynamic elem "
    "element eliminate elimination emit encode engine enum env environment eq err errno error eval evaluate evaluation "
    "evaluator exception exec executable execute execution executor exit export expr expression factory fallback fatal "
    "file flag flatbuffer float floating fold folder fp frame framework func function gb ge gib global gt handler hang "
    "hardware hash header heap helper id idx impl import index indices info init initialise initialization initialize "
    "install instance instruction int integer interface interpreter interrupt invocation invoke io ir iter iteration "
    "iterator json kb key kib kill language le len lib library link linker literal load loader locale lock log logic "
    "lookup loop lt malloc manager map max mb mem member memcpy memory meta metadata mib min module ms native ne "
    "nonzero noop null nullptr num object offset ok op opcode operand operation operator opt optimisation optimise "
    "optimization optimize optimizer overflow pack package pair panic parallel param parameter parse parser path "
    "pattern pipeline plan planner platform plugin pointer precondition prefix primitive proc process processor "
    "program propagate propagation property proto protobuf ptr py queue quick recent recursion ref reference region "
    "register registration registry release remover reset resource ret retval rewrite rewriter runner runtime schema "
    "scope script segfault segmentation selector serialization serialize session shader share sigabrt sigbus sigfpe "
    "sigill sigkill signal signature signed sigsegv sigterm sigtrap simplify span src stack stage static status std "
    "str stream string struct subexpression subscript success successful suffix symbol symbolic sync syntax system "
    "table target task template terminate test text thread timeout tmp todo tool trace traceback transform "
    "transformation transformer trap tuple type uint underflow unit unreachable util utility val value var variable "
    "variant vec vector verifier version void warn warning worker wrapper";

/// Operators, their operands and settings.
constexpr std::string_view kNetworks =
    "accuracy acos acosh activation affine alpha arange argmax argmin asin asinh asymmetric atan atanh attention auto "
    "avg axes axis batch beam bernoulli bert beta bf bfloat bias bidirectional bilinear bitwise blockwise bn box "
    "broadcast bucketize calibration ceil cell celu center channel clamp clip coefficient col column composite "
    "compress concat concatenate concatenation conv convolution coordinate cos cosh crop cubic cumsum decoder deconv "
    "deconvolution deform dense depthwise dequant dequantization dequantize det dft diagonal dilation dim dimension "
    "dimensional div divisor domain dot dq dropout dtype einsum elementwise elu embed embedding encoder epsilon "
    "equation erf exp expand exponent eye fc feed fetch filter finite flatten flex floor fold fully fuse fusion gain "
    "gamma gate gather gelu gemm glu gqa grad gradient graph grid gru head height hybrid identity image indexes inf "
    "inference infinite infinity initializer input interpolation inverse kernel label layer layout leaky lhs linear "
    "logical logistic logit loss lp lrn lstm mask mat math matmul matrices matrix merge mirror mish mlp mod model mul "
    "multi multinomial multiplication multiplier multiply nan ncdhw nchw nchwc nd ndhwc nearest neg neighbor network "
    "nhwc nms nn node nonfinite norm normalization normalize opset output pad padding partition peephole perm "
    "permutation permute placeholder pool pow power precision prelu prod product projection qdq qdqs qk qkv qlinear "
    "quant quantisation quantise quantization quantize query rank reciprocal recurrent reduce reduction reflect relu "
    "remainder reorder requantize rescale reshape residual resize rhs rms rnn roi root rotary row rsqrt sample scalar "
    "scale scan scatter segment selu seq sequence sequential shape shift shrink shuffle sigmoid sign silu sin sinh "
    "slice softmax softplus softsign sort space sparse sparsity spatial split sqrt square squeeze stft stride sub "
    "subgraph subtract sum suppression swi swish symmetric tan tanh tensor threshold tile topk topological topology "
    "train transpose tril trilu triu truncate unidirectional uniform unsqueeze upsample variance vocabulary weight "
    "width window xor zp";

/// Public runtimes, devices and systems.
constexpr std::string_view kRuntimes =
    "aarch acl ai amd android arm armnn ascend avx blas cann com contrib coreml cpu cublas cuda cudnn darwin delegate "
    "directml dml dnnl dsp eigen ep ethos gl glow gpu hexagon hlo inter intra linux lite litert llvm metal microsoft "
    "migraphx mindir mindspore ml mlas mlir neon nnapi npu npy npz numpy nvidia odml onednn onnx onnxruntime opencl "
    "classic cv dnn engine headless kv lp opencv plugin snippet winograd "
    "opengl openvino ort pip provider pybind python pytorch qnn rocm snpe spirv sse stablehlo tensorflow tensorrt tf "
    "tfl tflite torch tosa tpu trt tvm vela vitis vulkan wasm webgpu webnn windows xla xnn xnnpack";

/// The stages and switches of compilers.
constexpr std::string_view kCompilers =
    "aot aten comprehensive contiguous decompose decomposition dynamo eager epilogue fake fullgraph fx guard heuristic "
    "inductor inplace isa joint locality lowering onnxscript overload post pre prims reuse simdlen tail triton";

/// What else our own reports say.
constexpr std::string_view kReports =
    "absolute anonymous architecture atol audit biopsy blame budget comment criterion cure deviation doc drift extreme "
    "finding flaky folder hide innocent judge learn maintainer md measure noise opaque opinion outcome peak phase "
    "private public release repro reproduce reproduction rtol scramble seed shareable ship steer structure telemetry "
    "title tolerance trust ulp verdict withheld workaround";

bool is_listed(const std::string& word) {
  static const std::unordered_set<std::string> words = [] {
    std::unordered_set<std::string> all;
    for (const std::string_view list : {kEnglish, kComputing, kNetworks, kRuntimes, kCompilers, kReports})
      all.insert_range(split(list, " "));
    for (const DeclaredTool& tool : declared_tools()) {
      std::string names = tool.name + " " + tool.packages;
      std::ranges::transform(names, names.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
      all.insert_range(split(names, " -_"));
    }
    return all;
  }();
  return words.contains(word);
}

bool is_listed_with_ending(const std::string& word) {
  // Endings on a shorter stem would make names, such as Andy or Ted.
  constexpr size_t kShortestStem = 3;
  constexpr std::array<std::string_view, 8> kEndings = {"s", "es", "ed", "ing", "er", "est", "ly", "able"};
  if (is_listed(word)) return true;
  for (const std::string_view ending : kEndings) {
    if (!word.ends_with(ending) || word.size() < ending.size() + 2) continue;
    const std::string stem = word.substr(0, word.size() - ending.size());
    const std::string shorter = stem.substr(0, stem.size() - 1);
    if (ending == "s") {
      if (is_listed(stem) || (stem.size() > kShortestStem && is_listed_with_ending(stem))) return true;
      continue;
    }
    if (ending != "ly" && is_listed(stem + "e")) return true;  // Used, sizing.
    if (stem.size() < kShortestStem) continue;
    if (is_listed(stem)) return true;                                      // Loaded.
    if (stem.back() == shorter.back() && is_listed(shorter)) return true;  // Stopped.
    if (stem.back() == 'i' && is_listed(shorter + "y")) return true;       // Copies.
  }
  return false;
}

}  // namespace

bool is_ordinary_word(std::string_view word) {
  constexpr size_t kLongestWord = 24;
  constexpr size_t kShortestAfterPrefix = 4;
  if (word.size() > kLongestWord) return false;
  std::string lower(word);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  if (is_listed_with_ending(lower)) return true;
  return std::ranges::any_of(std::array<std::string_view, 6>{"un", "non", "re", "pre", "mis", "sub"}, [&](auto prefix) {
    return lower.starts_with(prefix) && lower.size() >= prefix.size() + kShortestAfterPrefix &&
           is_listed_with_ending(lower.substr(prefix.size()));
  });
}

bool is_version(std::string_view text) {
  static const RE2 version(
      R"(v?\d{1,4}\.\d{1,3}(\.\d{1,3}|\.20\d{6})?([.-]?(a|b|rc|dev|post)\d{0,8})?(\+(cpu|cu\d{2,3}))?)", RE2::Latin1);
  return RE2::FullMatch(text, version);
}

}  // namespace biopsy
