
#include <torch/csrc/inductor/cpp_prefix.h>
extern "C" void kernel(const float* in_ptr0, const float* in_ptr1, const float* in_ptr2, float* out_ptr0,
                       float* out_ptr1, float* out_ptr2, float* out_ptr3, float* out_ptr4, float* out_ptr5,
                       float* out_ptr6) {
  std::atomic<int> inductor_cpu_integer_div_error{0};
  inductor_cpu_integer_div_error_flag = &inductor_cpu_integer_div_error;
  {
#pragma GCC ivdep
    for (int64_t x0 = static_cast<int64_t>(0L); x0 < static_cast<int64_t>(4L); x0 += static_cast<int64_t>(1L)) {
      for (int64_t x1 = static_cast<int64_t>(0L); x1 < static_cast<int64_t>(6L); x1 += static_cast<int64_t>(16L)) {
        {
          if (C10_LIKELY(x1 >= static_cast<int64_t>(0L) && x1 < static_cast<int64_t>(1))) {
            for (int64_t x1_tail = static_cast<int64_t>(0L); x1_tail < static_cast<int64_t>(6L); x1_tail++) {
              auto tmp23 = in_ptr0[static_cast<int64_t>(0L)];
              auto tmp24 = in_ptr1[static_cast<int64_t>(12L + x1_tail)];
              auto tmp39 = in_ptr1[static_cast<int64_t>(x1_tail + 6L * x0)];
              auto tmp0 = x0;
              auto tmp1 = c10::convert<int32_t>(tmp0);
              auto tmp2 = static_cast<int32_t>(2);
              auto tmp3 = tmp1 == tmp2;
              auto tmp4 = x1_tail;
              auto tmp5 = c10::convert<int64_t>(tmp4);
              auto tmp6 = static_cast<int64_t>(1);
              auto tmp7 = tmp5 >= tmp6;
              auto tmp8 = static_cast<int64_t>(3);
              auto tmp9 = tmp5 < tmp8;
              auto tmp10 = tmp7 & tmp9;
              auto tmp11 = [&] {
                auto tmp12 = static_cast<int32_t>(0);
                auto tmp13 = tmp2 == tmp12;
                auto tmp14 = in_ptr0[static_cast<int64_t>(0L)];
                auto tmp15 = in_ptr1[static_cast<int64_t>(12L + x1_tail)];
                auto tmp16 = std::sin(tmp15);
                auto tmp17 = tmp13 ? tmp14 : tmp16;
                auto tmp18 = in_ptr1[static_cast<int64_t>(12L)];
                auto tmp19 = float(tmp17 * tmp18);
                return tmp19;
              };
              auto tmp20 = tmp10 ? tmp11() : static_cast<decltype(tmp11())>(0.0);
              auto tmp21 = static_cast<int32_t>(0);
              auto tmp22 = tmp2 == tmp21;
              auto tmp25 = std::sin(tmp24);
              auto tmp26 = tmp22 ? tmp23 : tmp25;
              auto tmp27 = tmp10 ? tmp20 : tmp26;
              auto tmp28 = static_cast<float>(1.0);
              auto tmp29 = float(tmp27 + tmp28);
              auto tmp30 = [&] {
                auto tmp31 = tmp1 == tmp21;
                auto tmp32 = in_ptr1[static_cast<int64_t>(x1_tail + 6L * x0)];
                auto tmp33 = std::sin(tmp32);
                auto tmp34 = tmp31 ? tmp23 : tmp33;
                auto tmp35 = in_ptr1[static_cast<int64_t>(6L * x0)];
                auto tmp36 = float(tmp34 * tmp35);
                return tmp36;
              };
              auto tmp37 = tmp10 ? tmp30() : static_cast<decltype(tmp30())>(0.0);
              auto tmp38 = tmp1 == tmp21;
              auto tmp40 = std::sin(tmp39);
              auto tmp41 = tmp38 ? tmp23 : tmp40;
              auto tmp42 = tmp10 ? tmp37 : tmp41;
              auto tmp43 = tmp3 ? tmp29 : tmp42;
              out_ptr0[static_cast<int64_t>(x1_tail + 6L * x0)] = tmp43;
              out_ptr1[static_cast<int64_t>(x1_tail + 6L * x0)] = tmp40;
            }
          }
        }
      }
    }
  }
  {
#pragma GCC ivdep
    for (int64_t x0 = static_cast<int64_t>(0L); x0 < static_cast<int64_t>(4L); x0 += static_cast<int64_t>(1L)) {
      for (int64_t x1 = static_cast<int64_t>(0L); x1 < static_cast<int64_t>(6L); x1 += static_cast<int64_t>(16L)) {
        {
          if (C10_LIKELY(x1 >= static_cast<int64_t>(0L) && x1 < static_cast<int64_t>(6L))) {
            auto tmp4 =
                at::vec::Vectorized<float>::loadu(out_ptr0 + static_cast<int64_t>(12L + x1), static_cast<int64_t>(6L));
            auto tmp5 = at::vec::Vectorized<float>::loadu(out_ptr0 + static_cast<int64_t>(x1 + 6L * x0),
                                                          static_cast<int64_t>(6L));
            auto tmp8 = at::vec::Vectorized<float>::loadu(in_ptr2 + static_cast<int64_t>(x1 + 6L * x0),
                                                          static_cast<int64_t>(6L));
            auto tmp10 = at::vec::Vectorized<float>::loadu(in_ptr1 + static_cast<int64_t>(x1 + 6L * x0),
                                                           static_cast<int64_t>(6L));
            auto tmp0 = x0;
            auto tmp1 = c10::convert<int32_t>(tmp0);
            auto tmp2 = static_cast<int32_t>(2);
            auto tmp3 = tmp1 == tmp2;
            auto tmp6 = at::vec::VecMask<float, 1>::from(tmp3);
            auto tmp7 = decltype(tmp4)::blendv(tmp5, tmp4, tmp6.template cast<float, 1>());
            auto tmp9 = tmp7 * tmp8;
            auto tmp11 = tmp9 + tmp10;
            auto tmp12 = tmp11.cos();
            tmp7.store(out_ptr2 + static_cast<int64_t>(x1 + 6L * x0), static_cast<int64_t>(6L));
            tmp12.store(out_ptr3 + static_cast<int64_t>(x1 + 6L * x0), static_cast<int64_t>(6L));
          }
        }
      }
    }
  }
  {
    for (int64_t x0 = static_cast<int64_t>(0L); x0 < static_cast<int64_t>(18L); x0 += static_cast<int64_t>(16L)) {
      {
        if (C10_LIKELY(x0 >= static_cast<int64_t>(0) && x0 < static_cast<int64_t>(16L))) {
          auto tmp0 = at::vec::Vectorized<float>::loadu(out_ptr4 + static_cast<int64_t>(x0), static_cast<int64_t>(16));
          tmp0.store(out_ptr4 + static_cast<int64_t>(6L + x0));
        }
        if (C10_UNLIKELY(x0 >= static_cast<int64_t>(16L) && x0 < static_cast<int64_t>(18L))) {
          auto tmp0 = at::vec::Vectorized<float>::loadu(out_ptr4 + static_cast<int64_t>(x0), static_cast<int64_t>(2L));
          tmp0.store(out_ptr4 + static_cast<int64_t>(6L + x0), static_cast<int64_t>(2L));
        }
      }
    }
  }
  {
    for (int64_t x0 = static_cast<int64_t>(0L); x0 < static_cast<int64_t>(6L); x0 += static_cast<int64_t>(16L)) {
      {
        if (C10_LIKELY(x0 >= static_cast<int64_t>(0L) && x0 < static_cast<int64_t>(6L))) {
          auto tmp0 = static_cast<float>(0.0);
          auto tmp1 = at::vec::Vectorized<float>(tmp0);
          tmp1.store(out_ptr5 + static_cast<int64_t>(18L + x0), static_cast<int64_t>(6L));
        }
      }
    }
  }
  {
#pragma GCC ivdep
    for (int64_t x0 = static_cast<int64_t>(0L); x0 < static_cast<int64_t>(4L); x0 += static_cast<int64_t>(1L)) {
      {
        {
          auto tmp0 = out_ptr2[static_cast<int64_t>(2L + 6L * x0)];
          auto tmp1 = out_ptr1[static_cast<int64_t>(2L + 6L * x0)];
          auto tmp2 = std::exp(tmp1);
          auto tmp3 = static_cast<float>(2.0);
          auto tmp4 = float(tmp2 * tmp3);
          auto tmp5 = float(tmp0 + tmp4);
          out_ptr6[static_cast<int64_t>(x0)] = tmp5;
        }
      }
    }
  }
  inductor_cpu_integer_div_error_flag = nullptr;
  inductor_cpu_throw_if_integer_div_error(inductor_cpu_integer_div_error);
}

// Python bindings to call kernel():
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <cerrno>
#include <cstdlib>
#include <sstream>

// This is defined in guards.cpp so we don't need to import PyTorch headers that are slooow.
// We manually link it below to workaround issues with fbcode build.
static void* (*_torchinductor_pyobject_tensor_data_ptr)(PyObject* obj);

template <typename T>
static inline T parse_arg(PyObject* args, size_t n) {
  static_assert(std::is_pointer_v<T>, "arg type must be pointer or long");
  return static_cast<T>(_torchinductor_pyobject_tensor_data_ptr(PyTuple_GET_ITEM(args, n)));
}
template <>
inline int64_t parse_arg<int64_t>(PyObject* args, size_t n) {
  auto result = PyLong_AsSsize_t(PyTuple_GET_ITEM(args, n));
  if (result == -1 && PyErr_Occurred()) [[unlikely]]
    throw std::runtime_error("expected int arg");
  return result;
}
template <>
inline uintptr_t parse_arg<uintptr_t>(PyObject* args, size_t n) {
  auto result = PyLong_AsVoidPtr(PyTuple_GET_ITEM(args, n));
  if (result == reinterpret_cast<void*>(-1) && PyErr_Occurred()) [[unlikely]]
    throw std::runtime_error("expected int arg");
  return reinterpret_cast<uintptr_t>(result);
}
template <>
inline float parse_arg<float>(PyObject* args, size_t n) {
  auto result = PyFloat_AsDouble(PyTuple_GET_ITEM(args, n));
  if (result == -1.0 && PyErr_Occurred()) [[unlikely]]
    throw std::runtime_error("expected float arg");
  return static_cast<float>(result);
}

static PyObject* kernel_py(PyObject* self, PyObject* args) {
  try {
    if (!PyTuple_CheckExact(args)) [[unlikely]]
      throw std::runtime_error("tuple args required");
    if (PyTuple_GET_SIZE(args) != 10) [[unlikely]]
      throw std::runtime_error("requires 10 args");
    kernel(parse_arg<float*>(args, 0), parse_arg<float*>(args, 1), parse_arg<float*>(args, 2),
           parse_arg<float*>(args, 3), parse_arg<float*>(args, 4), parse_arg<float*>(args, 5),
           parse_arg<float*>(args, 6), parse_arg<float*>(args, 7), parse_arg<float*>(args, 8),
           parse_arg<float*>(args, 9));
    Py_RETURN_NONE;
  } catch (std::exception const& e) {
    PyErr_SetString(PyExc_RuntimeError, e.what());
    return nullptr;
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, "unhandled error");
    return nullptr;
  }
}

static PyMethodDef py_methods[] = {{"kernel", kernel_py, METH_VARARGS, ""}, {NULL, NULL, 0, NULL}};

static struct PyModuleDef py_module = {PyModuleDef_HEAD_INIT, "kernel", NULL, -1, py_methods};

PyMODINIT_FUNC PyInit_kernel(void) {
  const char* str_addr = std::getenv("_TORCHINDUCTOR_PYOBJECT_TENSOR_DATA_PTR");
  if (!str_addr) {
    PyErr_SetString(PyExc_RuntimeError, "_TORCHINDUCTOR_PYOBJECT_TENSOR_DATA_PTR must be set");
    return nullptr;
  }

  char* endptr = nullptr;
  errno = 0;
  uintptr_t addr = std::strtoull(str_addr, &endptr, 10);
  if (errno != 0 || endptr == str_addr || addr == 0) {
    PyErr_SetString(PyExc_RuntimeError, "Failed to parse _TORCHINDUCTOR_PYOBJECT_TENSOR_DATA_PTR");
    return nullptr;
  }
  _torchinductor_pyobject_tensor_data_ptr = reinterpret_cast<decltype(_torchinductor_pyobject_tensor_data_ptr)>(addr);
  PyObject* module = PyModule_Create(&py_module);
  if (module == NULL) {
    return NULL;
  }
#ifdef Py_GIL_DISABLED
  PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}
