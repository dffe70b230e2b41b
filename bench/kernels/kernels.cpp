// Each tuned kernel at real sizes. Eigen is compiled as the rest of the project is, for the baseline instruction set.

#include <fmt/core.h>

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#include "bench/kernels/case.h"

namespace circlet::bench {
namespace {

using Operands = std::vector<Tensor>;
using Rows = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
using Size = std::int64_t;

// As rows of its last axis.
Eigen::Map<const Rows> rows_of(const Tensor& tensor) {
  return {tensor.values<float>().data(), tensor.size() / tensor.shape().back(), tensor.shape().back()};
}

Eigen::Map<Rows> rows_like(const Tensor& tensor, float* out) {
  return {out, rows_of(tensor).rows(), rows_of(tensor).cols()};
}
Tensor list(const Shape& values) { return Tensor::of_integers(DType::Int32, {std::ssize(values)}, values); }

void gelu(Size rows, Size columns) {
  const auto eigen = [](const Operands& in, float* out) {
    rows_like(in[0], out) = 0.5F * rows_of(in[0]) * (1 + (rows_of(in[0]) * 0.70710678F).erf());
  };
  add_case(fmt::format("gelu/{}x{}", rows, columns), [=] {
    return Case{"GELU", {noise({rows, columns})}, {}, {}, eigen};
  });
}

void gather(Size rows, Size columns, Size axis, Size count) {
  const auto eigen = [=](const Operands& in, float* out) {
    const Eigen::Map<const Eigen::Array<Size, Eigen::Dynamic, 1>> picks(in[1].values<Size>().data(), count);
    if (axis == 0) Eigen::Map<Rows>(out, count, columns) = rows_of(in[0])(picks, Eigen::all);
    if (axis == 1) Eigen::Map<Rows>(out, rows, count) = rows_of(in[0])(Eigen::all, picks);
  };
  add_case(fmt::format("gather/{}x{}/axis{}", rows, columns, axis), [=] {
    return Case{
        "GATHER", {noise({rows, columns}), indices(count, axis == 0 ? rows : columns)}, {}, {{"axis", axis}}, eigen};
  });
}

void broadcast(const Shape& from, const Shape& to) {
  const auto eigen = [=](const Operands& in, float* out) {
    Eigen::Map<Rows>(out, to[0], to[1]) = rows_of(in[0]).replicate(to[0] / from[0], to[1] / from[1]);
  };
  add_case(fmt::format("broadcast/{}x{}/to{}x{}", from[0], from[1], to[0], to[1]), [=] {
    return Case{"BROADCAST_TO", {noise(from)}, {list(to)}, {}, eigen};
  });
}

void broadcast_add(Size rows, Size columns) {
  const auto eigen = [](const Operands& in, float* out) {
    rows_like(in[0], out) = rows_of(in[0]).rowwise() + rows_of(in[1]).row(0);
  };
  add_case(fmt::format("add/{}x{}", rows, columns), [=] {
    return Case{"ADD", {noise({rows, columns}), noise({columns})}, {}, {}, eigen};
  });
}

void transpose(Size rows, Size columns) {
  const auto eigen = [=](const Operands& in, float* out) {
    Eigen::Map<Rows>(out, columns, rows) = rows_of(in[0]).transpose();
  };
  add_case(fmt::format("transpose/{}x{}", rows, columns), [=] {
    return Case{"TRANSPOSE", {noise({rows, columns})}, {list({1, 0})}, {}, eigen};
  });
}

void instance_norm(Size side, Size channels) {
  const auto eigen = [](const Operands& in, float* out) {
    auto y = rows_like(in[0], out);
    const Row mean = rows_of(in[0]).colwise().mean();
    y = rows_of(in[0]).rowwise() - mean;
    const Row scale = rows_of(in[1]).row(0) * (y.square().colwise().mean() + 1e-5F).rsqrt();
    y = (y.rowwise() * scale).rowwise() + rows_of(in[2]).row(0);
  };
  add_case(fmt::format("instance_norm/{0}x{0}x{1}", side, channels), [=] {
    return Case{"INSTANCE_NORM",
                {noise({1, side, side, channels})},
                {noise({channels}), noise({channels})},
                {{"epsilon", 1e-5}},
                eigen};
  });
}

void softmax(Size rows, Size columns) {
  const auto eigen = [](const Operands& in, float* out) {
    auto y = rows_like(in[0], out);
    for (Size row = 0; row < y.rows(); ++row) {
      y.row(row) = (rows_of(in[0]).row(row) - rows_of(in[0]).row(row).maxCoeff()).exp();
      y.row(row) /= y.row(row).sum();
    }
  };
  add_case(fmt::format("softmax/{}x{}", rows, columns), [=] {
    return Case{"SOFTMAX", {noise({rows, columns})}, {}, {{"beta", 1.0}}, eigen};
  });
}

void gemm(Size rows, Size depth, Size columns) {
  const auto eigen = [=](const Operands& in, float* out) {
    Eigen::Map<Rows> y(out, rows, columns);
    y.rowwise() = rows_of(in[2]).row(0);
    y.matrix().noalias() += rows_of(in[0]).matrix() * rows_of(in[1]).matrix().transpose();
  };
  add_case(fmt::format("gemm/{}x{}x{}", rows, depth, columns), [=] {
    return Case{"FULLY_CONNECTED", {noise({rows, depth})}, {noise({columns, depth}), noise({columns})}, {}, eigen};
  });
}

// No outputs means depthwise.
void convolution(Size side, Size channels, Size outputs, Size size, Size stride) {
  const auto make = [=] {
    const Tensor filter = noise({std::max<Size>(outputs, 1), size, size, channels});
    return Case{outputs > 0 ? "CONV_2D" : "DEPTHWISE_CONV_2D",
                {noise({1, side, side, channels})},
                {filter, noise({outputs > 0 ? outputs : channels})},
                {{"padding", "SAME"}, {"stride_h", stride}, {"stride_w", stride}}};
  };
  const std::string kind = outputs > 0 ? fmt::format("convolution/to{}", outputs) : "depthwise";
  add_case(fmt::format("{0}/{1}x{1}x{2}/{3}x{3}/stride{4}", kind, side, channels, size, stride), make, false);
}

[[maybe_unused]] const bool kRegistered = [] {
  gelu(64, 768);
  gelu(512, 3072);
  gather(30522, 384, 0, 2048);
  gather(50000, 8, 0, 65536);
  gather(512, 1024, 1, 512);
  broadcast({1, 768}, {1024, 768});
  broadcast({65536, 1}, {65536, 8});
  broadcast_add(3072, 256);
  transpose(3136, 64);
  instance_norm(256, 32);
  instance_norm(32, 256);
  softmax(1536, 128);
  gemm(1, 1280, 1000);
  gemm(128, 384, 1536);
  gemm(128, 1536, 384);
  gemm(1024, 1024, 1024);
  convolution(224, 3, 64, 7, 2);
  convolution(128, 3, 16, 9, 1);
  convolution(112, 16, 96, 1, 1);
  convolution(56, 64, 64, 3, 1);
  convolution(56, 64, 128, 3, 2);
  convolution(14, 256, 256, 3, 1);
  convolution(7, 512, 512, 3, 1);
  convolution(56, 144, 0, 3, 1);
  convolution(112, 96, 0, 3, 2);
  return true;
}();

}  // namespace
}  // namespace circlet::bench
