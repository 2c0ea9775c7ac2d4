
#include <torch/csrc/inductor/cpp_prefix.h>
extern "C" void kernel(float* in_out_ptr0, const float* in_ptr0) {
  std::atomic<int> inductor_cpu_integer_div_error{0};
  inductor_cpu_integer_div_error_flag = &inductor_cpu_integer_div_error;
  {
    for (int64_t x0 = static_cast<int64_t>(0L); x0 < static_cast<int64_t>(48L); x0 += static_cast<int64_t>(16L)) {
      {
        if (C10_LIKELY(x0 >= static_cast<int64_t>(0) && x0 < static_cast<int64_t>(48L))) {
          auto tmp0 =
              at::vec::Vectorized<float>::loadu(in_out_ptr0 + static_cast<int64_t>(x0), static_cast<int64_t>(16));
          auto tmp10 = at::vec::Vectorized<float>::loadu(in_ptr0 + static_cast<int64_t>(x0), static_cast<int64_t>(16));
          auto tmp1 = static_cast<float>(0.0);
          auto tmp2 = at::vec::Vectorized<float>(tmp1);
          auto tmp3 = at::vec::VecMask<float, 1>(tmp0 > tmp2);
          auto tmp4 = static_cast<float>(1.0);
          auto tmp5 = at::vec::Vectorized<float>(tmp4);
          auto tmp6 = tmp0 * tmp5;
          auto tmp7 = tmp6.exp() - decltype(tmp6)(1);
          auto tmp8 = tmp7 * tmp5;
          auto tmp9 = decltype(tmp6)::blendv(tmp8, tmp6, tmp3.template cast<float, 1>());
          auto tmp11 = tmp9 + tmp10;
          auto tmp12 = tmp11.tanh();
          tmp12.store(in_out_ptr0 + static_cast<int64_t>(x0));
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
    if (PyTuple_GET_SIZE(args) != 2) [[unlikely]]
      throw std::runtime_error("requires 2 args");
    kernel(parse_arg<float*>(args, 0), parse_arg<float*>(args, 1));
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
