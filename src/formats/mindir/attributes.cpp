#include "formats/mindir/attributes.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/mindir/types.h"

namespace biopsy::mindir_io {
namespace {

using Tag = AttributeProto::AttributeType;
using Items = google::protobuf::RepeatedPtrField<AttributeProto>;

bool is_whole(Tag tag) {
  return tag <= AttributeProto::UINT64 && (is_integer(decode_dtype(tag)) || tag == AttributeProto::BOOL);
}
bool is_real(Tag tag) { return tag == AttributeProto::FLOAT || tag == AttributeProto::DOUBLE; }

// A scalar has a field of its own, except in a sequence, where it is an array of one.
int64_t whole_in(const AttributeProto& proto) { return proto.ints().empty() ? proto.i() : proto.ints(0); }
std::string text_in(const AttributeProto& proto) { return proto.strings().empty() ? proto.s() : proto.strings(0); }
double real_in(const AttributeProto& proto) {
  if (proto.type() == AttributeProto::FLOAT) return proto.floats().empty() ? proto.f() : proto.floats(0);
  return proto.doubles().empty() ? proto.d() : proto.doubles(0);
}

/// UNDEFINED unless there are items and all are of one type.
Tag common_tag(const Items& items) {
  const auto is_alike = [&](const AttributeProto& item) { return item.type() == items[0].type(); };
  return !items.empty() && std::ranges::all_of(items, is_alike) ? items[0].type() : AttributeProto::UNDEFINED;
}

template <typename Read>
auto each(const Items& items, const Read& read) {
  std::vector<decltype(read(items[0]))> result;
  for (const AttributeProto& item : items) result.push_back(read(item));
  return result;
}

/// Leaves the name to the parent: those of items would pass for the format's own words.
AttributeValue read_value(const AttributeProto& proto, const Source& source, TensorReader& tensors) {
  const auto read_item = [&](const AttributeProto& item) {
    return Attribute{.value = read_value(item, source, tensors), .origin = &item};
  };
  const auto read_entry = [&](const AttributeProto& entry) {
    if (entry.values().empty()) fail("it is damaged: an entry of a dict has no value");
    return Attribute{.value = std::vector{Attribute{.value = entry.name()}, read_item(entry.values(0))}};
  };
  if (is_whole(proto.type())) return whole_in(proto);
  if (is_real(proto.type())) return real_in(proto);
  switch (proto.type()) {
    case AttributeProto::STRING:
    case AttributeProto::CLASS_TYPE:
    case AttributeProto::NAME_SPACE:
    case AttributeProto::SYMBOL: return text_in(proto);
    case AttributeProto::NONE:
    case AttributeProto::TYPE_NULL:
    case AttributeProto::UMONAD:
    case AttributeProto::IOMONAD: return std::monostate{};
    case AttributeProto::DICT: return each(proto.values(), read_entry);
    case AttributeProto::FUNCTOR:
      return std::vector{Attribute{proto.functor().name(), each(proto.functor().values(), read_item)}};
    case AttributeProto::TUPLE:
    case AttributeProto::LIST: {
      const Tag tag = common_tag(proto.values());
      if (is_whole(tag)) return each(proto.values(), whole_in);
      if (is_real(tag)) return each(proto.values(), real_in);
      if (tag == AttributeProto::STRING) return each(proto.values(), text_in);
      return each(proto.values(), read_item);
    }
    case AttributeProto::SCALAR_GRAPH_HOLDER: return std::monostate{};  // Arithmetic on shapes; the origin has it.
    case AttributeProto::TENSORS:
      if (proto.tensors_size() != 1 || !proto.tensors(0).quant_params().empty()) break;
      if (has_data(proto.tensors(0))) return tensors.read(proto.tensors(0));
      return decode_type(proto.tensors(0));
    default: break;
  }
  AttributeProto unnamed = proto;
  unnamed.clear_name();
  return source.payloads.serialize(unnamed);
}

void put(int64_t number, bool is_item, AttributeProto& proto) {
  is_item ? proto.add_ints(number) : proto.set_i(number);
}
void put(const std::string& text, bool is_item, AttributeProto& proto) {
  is_item ? proto.add_strings(text) : proto.set_s(text);
}
void put(double number, bool is_item, AttributeProto& proto) {
  if (proto.type() == AttributeProto::DOUBLE) return is_item ? proto.add_doubles(number) : proto.set_d(number);
  is_item ? proto.add_floats(static_cast<float>(number)) : proto.set_f(static_cast<float>(number));
}

template <typename T>
void put_all(const std::vector<T>& elements, Tag tag, AttributeProto& proto) {
  for (const T& element : elements) {
    AttributeProto& item = *proto.add_values();
    item.set_type(tag);
    put(element, true, item);
  }
}

/// Takes the content from the `Graph`, and from the origin only which of MindSpore's types holds it.
struct ValueWriter {
  const AttributeProto& origin;
  TensorWriter& tensors;
  AttributeProto& proto;
  bool is_item = false;

  static void write(const Attribute& attribute, TensorWriter& tensors, AttributeProto& proto, bool is_item) {
    const auto& origin = *std::any_cast<const AttributeProto*>(attribute.origin);
    proto.set_type(origin.type());
    std::visit(ValueWriter{origin, tensors, proto, is_item}, attribute.value);
  }

  void operator()(int64_t number) const { put(number, is_item, proto); }
  void operator()(double number) const { put(number, is_item, proto); }
  void operator()(const std::string& text) const {
    put(text, is_item && origin.type() == AttributeProto::STRING, proto);
  }
  template <typename T>
  void operator()(const std::vector<T>& elements) const {
    put_all(elements, origin.values(0).type(), proto);
  }
  void operator()(const Tensor& tensor) const { tensors.write(tensor, *proto.add_tensors()); }
  void operator()(const Type& type) const {
    TensorProto& tensor = *proto.add_tensors();
    encode_type(type, tensor);
    tensor.set_data_type(origin.tensors(0).data_type());
    // The name tells the type of a number from that of a tensor.
    if (is_one_of(origin.tensors(0).name(), "value0 tensor0")) tensor.set_name(origin.tensors(0).name());
  }
  void operator()(const Bytes& bytes) const {
    if (!proto.ParsePartialFromString(bytes.to_string())) fail("an attribute of the model is damaged");
  }
  void operator()(std::monostate /*nothing*/) const {
    if (origin.type() != AttributeProto::SCALAR_GRAPH_HOLDER) return;
    *proto.mutable_graph_holder() = origin.graph_holder();
    proto.DiscardUnknownFields();
  }
  void operator()(const std::vector<Attribute>& items) const {
    for (const Attribute& item : items) {
      if (origin.type() == AttributeProto::DICT) {
        write_entry(std::get<std::vector<Attribute>>(item.value));
      } else if (origin.type() == AttributeProto::FUNCTOR) {
        write_functor(item);
      } else {
        write(item, tensors, *proto.add_values(), true);
      }
    }
  }
  void operator()(const auto& /*reference*/) const {}

  void write_entry(const std::vector<Attribute>& pair) const {
    AttributeProto& entry = *proto.add_values();
    entry.set_name(std::get<std::string>(pair[0].value));
    write(pair[1], tensors, *entry.add_values(), true);
  }

  void write_functor(const Attribute& functor) const {
    auto& out = *proto.mutable_functor();
    out.set_type(origin.functor().type());
    out.set_name(functor.name);
    for (const Attribute& item : std::get<std::vector<Attribute>>(functor.value)) {
      write(item, tensors, *out.add_values(), false);
    }
  }
};

}  // namespace

Attribute read_attribute(const AttributeProto& proto, const Source& source, TensorReader& tensors) {
  return {.name = proto.name(), .value = read_value(proto, source, tensors), .origin = &proto};
}

void write_attribute(const Attribute& attribute, bool faithful, TensorWriter& tensors, AttributeProto& proto) {
  const auto& origin = *std::any_cast<const AttributeProto*>(attribute.origin);
  ValueWriter::write(attribute, tensors, proto, false);
  if (faithful && origin.has_doc_string()) proto.set_doc_string(origin.doc_string());
  if (faithful && origin.has_seq_info()) *proto.mutable_seq_info() = origin.seq_info();
}

Tensor monad_data() { return {.shape = {0}}; }

std::optional<Value> read_constant(const AttributeProto& proto, TensorReader& tensors) {
  if (proto.type() == AttributeProto::TENSORS && proto.tensors_size() == 1 && has_data(proto.tensors(0))) {
    return tensors.read_constant(proto.tensors(0), Form::kTensor);
  }
  if (is_monad(proto)) {
    Value monad = declared_value(proto);
    monad.data = monad_data();
    return monad;
  }
  Items single;
  if (is_whole(proto.type()) || is_real(proto.type())) *single.Add() = proto;
  const bool is_row = is_sequence(proto);
  const Items& items = is_row ? proto.values() : single;
  const Tag tag = common_tag(items);
  if (!is_whole(tag) && !is_real(tag)) return std::nullopt;
  const Shape shape = is_row ? Shape{items.size()} : Shape{};
  const Tensor data = is_whole(tag) ? Tensor::of_integers(decode_dtype(tag), shape, each(items, whole_in))
                                    : Tensor::of_numbers(decode_dtype(tag), shape, each(items, real_in));
  const Form row_form = proto.type() == AttributeProto::LIST ? Form::kList : Form::kTuple;
  return Value{.type = data.type(), .data = data, .origin = ValueOrigin{is_row ? row_form : Form::kScalar}};
}

void write_constant(const Value& value, TensorWriter& tensors, AttributeProto& proto) {
  const Form form = origin_of(value).form;
  const Tensor& data = *value.data;
  const auto tag = static_cast<Tag>(encode_dtype(data.dtype));
  const bool is_plain = is_whole(tag) || is_real(tag);
  // A tuple that a function takes is a row once its argument has been put in its place.
  const bool is_row = form == Form::kTuple || form == Form::kList || origin_of(value).declared != nullptr;
  if (form == Form::kUMonad || form == Form::kIoMonad) {
    declare(value, proto);
  } else if (is_plain && is_row) {
    proto.set_type(form == Form::kList ? AttributeProto::LIST : AttributeProto::TUPLE);
    is_whole(tag) ? put_all(data.integers(), tag, proto) : put_all(data.numbers(), tag, proto);
  } else if (is_plain && form == Form::kScalar && data.number_count() == 1) {
    proto.set_type(tag);
    is_whole(tag) ? put(data.integers()[0], false, proto) : put(data.numbers()[0], false, proto);
  } else {
    proto.set_type(AttributeProto::TENSORS);
    tensors.write_constant(value, *proto.add_tensors());
  }
}

}  // namespace biopsy::mindir_io
