# AOT ID: ['1_inference']
from ctypes import c_void_p, c_long, c_int
import torch
import math
import random
import os
import tempfile
from math import inf, nan
from cmath import nanj
from torch._inductor.hooks import run_intermediate_hooks
from torch._inductor.utils import maybe_profile
from torch._inductor.codegen.memory_planning import _align as align
from torch import device, empty_strided
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.select_algorithm import extern_kernels

aten = torch.ops.aten
inductor_ops = torch.ops.inductor
_quantized = torch.ops._quantized
assert_size_stride = torch._C._dynamo.guards.assert_size_stride
assert_alignment = torch._C._dynamo.guards.assert_alignment
empty_strided_cpu = torch._C._dynamo.guards._empty_strided_cpu
empty_strided_cpu_pinned = torch._C._dynamo.guards._empty_strided_cpu_pinned
empty_strided_cuda = torch._C._dynamo.guards._empty_strided_cuda
empty_strided_xpu = torch._C._dynamo.guards._empty_strided_xpu
empty_strided_mtia = torch._C._dynamo.guards._empty_strided_mtia
reinterpret_tensor = torch._C._dynamo.guards._reinterpret_tensor
alloc_from_pool = torch.ops.inductor._alloc_from_pool
async_compile = AsyncCompile()
empty_strided_p2p = torch._C._distributed_c10d._SymmetricMemory.empty_strided_p2p


cpp_fused_add_cos_exp_fill_mul_select_sin_slice_t_zero_0 = async_compile.cpp_pybinding(
    [
        "const float*",
        "const float*",
        "const float*",
        "float*",
        "float*",
        "float*",
        "float*",
        "float*",
        "float*",
        "float*",
    ],
    r"""
#include <torch/csrc/inductor/cpp_prefix.h>
extern "C"  void  kernel(const float* in_ptr0,
                       const float* in_ptr1,
                       const float* in_ptr2,
                       float* out_ptr0,
                       float* out_ptr1,
                       float* out_ptr2,
                       float* out_ptr3,
                       float* out_ptr4,
                       float* out_ptr5,
                       float* out_ptr6)
{
    std::atomic<int> inductor_cpu_integer_div_error{0};
    inductor_cpu_integer_div_error_flag = &inductor_cpu_integer_div_error;
    {
        #pragma GCC ivdep
        for(int64_t x0=static_cast<int64_t>(0L); x0<static_cast<int64_t>(4L); x0+=static_cast<int64_t>(1L))
        {
            for(int64_t x1=static_cast<int64_t>(0L); x1<static_cast<int64_t>(6L); x1+=static_cast<int64_t>(16L))
            {
                {
                    if(C10_LIKELY(x1 >= static_cast<int64_t>(0L) && x1 < static_cast<int64_t>(1)))
                    {
                        for (int64_t x1_tail = static_cast<int64_t>(0L);x1_tail < static_cast<int64_t>(6L); x1_tail++)
                        {
                            auto tmp23 = in_ptr0[static_cast<int64_t>(0L)];
                            auto tmp24 = in_ptr1[static_cast<int64_t>(12L + x1_tail)];
                            auto tmp39 = in_ptr1[static_cast<int64_t>(x1_tail + 6L*x0)];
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
                            auto tmp11 = [&]
                            {
                                auto tmp12 = static_cast<int32_t>(0);
                                auto tmp13 = tmp2 == tmp12;
                                auto tmp14 = in_ptr0[static_cast<int64_t>(0L)];
                                auto tmp15 = in_ptr1[static_cast<int64_t>(12L + x1_tail)];
                                auto tmp16 = std::sin(tmp15);
                                auto tmp17 = tmp13 ? tmp14 : tmp16;
                                auto tmp18 = in_ptr1[static_cast<int64_t>(12L)];
                                auto tmp19 = float(tmp17 * tmp18);
                                return tmp19;
                            }
                            ;
                            auto tmp20 = tmp10 ? tmp11() : static_cast<decltype(tmp11())>(0.0);
                            auto tmp21 = static_cast<int32_t>(0);
                            auto tmp22 = tmp2 == tmp21;
                            auto tmp25 = std::sin(tmp24);
                            auto tmp26 = tmp22 ? tmp23 : tmp25;
                            auto tmp27 = tmp10 ? tmp20 : tmp26;
                            auto tmp28 = static_cast<float>(1.0);
                            auto tmp29 = float(tmp27 + tmp28);
                            auto tmp30 = [&]
                            {
                                auto tmp31 = tmp1 == tmp21;
                                auto tmp32 = in_ptr1[static_cast<int64_t>(x1_tail + 6L*x0)];
                                auto tmp33 = std::sin(tmp32);
                                auto tmp34 = tmp31 ? tmp23 : tmp33;
                                auto tmp35 = in_ptr1[static_cast<int64_t>(6L*x0)];
                                auto tmp36 = float(tmp34 * tmp35);
                                return tmp36;
                            }
                            ;
                            auto tmp37 = tmp10 ? tmp30() : static_cast<decltype(tmp30())>(0.0);
                            auto tmp38 = tmp1 == tmp21;
                            auto tmp40 = std::sin(tmp39);
                            auto tmp41 = tmp38 ? tmp23 : tmp40;
                            auto tmp42 = tmp10 ? tmp37 : tmp41;
                            auto tmp43 = tmp3 ? tmp29 : tmp42;
                            out_ptr0[static_cast<int64_t>(x1_tail + 6L*x0)] = tmp43;
                            out_ptr1[static_cast<int64_t>(x1_tail + 6L*x0)] = tmp40;
                        }
                    }
                }
            }
        }
    }
    {
        #pragma GCC ivdep
        for(int64_t x0=static_cast<int64_t>(0L); x0<static_cast<int64_t>(4L); x0+=static_cast<int64_t>(1L))
        {
            for(int64_t x1=static_cast<int64_t>(0L); x1<static_cast<int64_t>(6L); x1+=static_cast<int64_t>(16L))
            {
                {
                    if(C10_LIKELY(x1 >= static_cast<int64_t>(0L) && x1 < static_cast<int64_t>(6L)))
                    {
                        auto tmp4 = at::vec::Vectorized<float>::loadu(out_ptr0 + static_cast<int64_t>(12L + x1), static_cast<int64_t>(6L));
                        auto tmp5 = at::vec::Vectorized<float>::loadu(out_ptr0 + static_cast<int64_t>(x1 + 6L*x0), static_cast<int64_t>(6L));
                        auto tmp8 = at::vec::Vectorized<float>::loadu(in_ptr2 + static_cast<int64_t>(x1 + 6L*x0), static_cast<int64_t>(6L));
                        auto tmp10 = at::vec::Vectorized<float>::loadu(in_ptr1 + static_cast<int64_t>(x1 + 6L*x0), static_cast<int64_t>(6L));
                        auto tmp0 = x0;
                        auto tmp1 = c10::convert<int32_t>(tmp0);
                        auto tmp2 = static_cast<int32_t>(2);
                        auto tmp3 = tmp1 == tmp2;
                        auto tmp6 = at::vec::VecMask<float,1>::from(tmp3);
                        auto tmp7 = decltype(tmp4)::blendv(tmp5, tmp4, tmp6.template cast<float,1>());
                        auto tmp9 = tmp7 * tmp8;
                        auto tmp11 = tmp9 + tmp10;
                        auto tmp12 = tmp11.cos();
                        tmp7.store(out_ptr2 + static_cast<int64_t>(x1 + 6L*x0), static_cast<int64_t>(6L));
                        tmp12.store(out_ptr3 + static_cast<int64_t>(x1 + 6L*x0), static_cast<int64_t>(6L));
                    }
                }
            }
        }
    }
    {
        for(int64_t x0=static_cast<int64_t>(0L); x0<static_cast<int64_t>(18L); x0+=static_cast<int64_t>(16L))
        {
            {
                if(C10_LIKELY(x0 >= static_cast<int64_t>(0) && x0 < static_cast<int64_t>(16L)))
                {
                    auto tmp0 = at::vec::Vectorized<float>::loadu(out_ptr4 + static_cast<int64_t>(x0), static_cast<int64_t>(16));
                    tmp0.store(out_ptr4 + static_cast<int64_t>(6L + x0));
                }
                if(C10_UNLIKELY(x0 >= static_cast<int64_t>(16L) && x0 < static_cast<int64_t>(18L)))
                {
                    auto tmp0 = at::vec::Vectorized<float>::loadu(out_ptr4 + static_cast<int64_t>(x0), static_cast<int64_t>(2L));
                    tmp0.store(out_ptr4 + static_cast<int64_t>(6L + x0), static_cast<int64_t>(2L));
                }
            }
        }
    }
    {
        for(int64_t x0=static_cast<int64_t>(0L); x0<static_cast<int64_t>(6L); x0+=static_cast<int64_t>(16L))
        {
            {
                if(C10_LIKELY(x0 >= static_cast<int64_t>(0L) && x0 < static_cast<int64_t>(6L)))
                {
                    auto tmp0 = static_cast<float>(0.0);
                    auto tmp1 = at::vec::Vectorized<float>(tmp0);
                    tmp1.store(out_ptr5 + static_cast<int64_t>(18L + x0), static_cast<int64_t>(6L));
                }
            }
        }
    }
    {
        #pragma GCC ivdep
        for(int64_t x0=static_cast<int64_t>(0L); x0<static_cast<int64_t>(4L); x0+=static_cast<int64_t>(1L))
        {
            {
                {
                    auto tmp0 = out_ptr2[static_cast<int64_t>(2L + 6L*x0)];
                    auto tmp1 = out_ptr1[static_cast<int64_t>(2L + 6L*x0)];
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
""",
)


async_compile.wait(globals())
del async_compile


class Runner:
    def __init__(self, partitions):
        self.partitions = partitions

    def recursively_apply_fns(self, fns):
        new_callables = []
        for fn, c in zip(fns, self.partitions):
            new_callables.append(fn(c))
        self.partitions = new_callables

    def call(self, args):
        arg0_1, arg1_1, arg2_1 = args
        args.clear()
        assert_size_stride(arg1_1, (), (), "input")
        assert_size_stride(arg0_1, (4, 6), (6, 1), "input")
        buf0 = empty_strided_cpu((4, 6), (6, 1), torch.float32)
        buf3 = empty_strided_cpu((4, 6), (6, 1), torch.float32)
        assert_size_stride(arg2_1, (4, 6), (6, 1), "input")
        buf1 = empty_strided_cpu((4, 6), (6, 1), torch.float32)
        buf9 = empty_strided_cpu((4, 6), (6, 1), torch.float32)
        buf10 = empty_strided_cpu((4,), (1,), torch.float32)
        cpp_fused_add_cos_exp_fill_mul_select_sin_slice_t_zero_0(
            arg1_1, arg0_1, arg2_1, buf0, buf3, buf1, buf9, arg2_1, arg0_1, buf10
        )
        del arg0_1
        del arg1_1
        del arg2_1
        return (
            buf9,
            buf10,
            buf1,
        )


runner = Runner(partitions=[])
call = runner.call
recursively_apply_fns = runner.recursively_apply_fns


def get_args():
    from torch._dynamo.testing import rand_strided

    arg0_1 = rand_strided((4, 6), (6, 1), device="cpu", dtype=torch.float32)
    arg1_1 = rand_strided((), (), device="cpu", dtype=torch.float32)
    arg2_1 = rand_strided((4, 6), (6, 1), device="cpu", dtype=torch.float32)
    return [arg0_1, arg1_1, arg2_1]


def benchmark_compiled_module(args, times=10, repeat=10):
    from torch._inductor.utils import print_performance

    fn = lambda: call(list(args))
    return print_performance(fn, times=times, repeat=repeat, device="cpu")


if __name__ == "__main__":
    from torch._inductor.wrapper_benchmark import compiled_module_main

    args = get_args()
    compiled_module_main("None", lambda times, repeat: benchmark_compiled_module(args, times=times, repeat=repeat))
