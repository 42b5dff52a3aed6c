// The FFI handler that test_ffi.py compiles.
#include <cstdint>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;
using F32 = ffi::Buffer<ffi::DataType::F32>;

// y = x * factor
static ffi::Error Scale(F32 x, float factor, ffi::Result<F32> y) {
  int64_t size = 1;
  for (int64_t dim : x.dimensions()) size *= dim;
  for (int64_t i = 0; i < size; ++i) y->typed_data()[i] = x.typed_data()[i] * factor;
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    scale, Scale, ffi::Ffi::Bind().Arg<F32>().Attr<float>("factor").Ret<F32>());
