#include <atomic>
#include <cstdlib>

#include "kernels/plan/arena.h"
#include "kernels/plan/planner.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "runtime/exec/thread_pool.h"
#include "tests/kernels/plan/sketch.h"

namespace {
std::atomic<std::size_t> allocations = 0;
}

// Weak, so that a sanitizer's own may take its place.
__attribute__((weak)) void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
__attribute__((weak)) void operator delete(void* memory) noexcept { std::free(memory); }
__attribute__((weak)) void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace circlet {
namespace {

std::string failure_of(const Sketch& s, const Planner& planner) {
  try {
    Session(s.model, reference_for(s.model), planner).call(s.inputs);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Schedule, AWarmRunAllocatesNothing) {
  Sketch s;
  const ValueId image = s.add("TRANSPOSE", {s.input({1, 32, 24, 24}), s.list({0, 2, 3, 1})});
  const Attributes same{{"padding", "SAME"}, {"stride_h", 1}, {"stride_w", 1}};
  ValueId x = s.add("CONV_2D", {image, s.weights({32, 3, 3, 32}), s.weights({32})}, same);
  x = s.add("INSTANCE_NORM", {x, s.weights({32}), s.weights({32})}, {{"epsilon", 1e-5}});
  x = s.add("GATHER", {s.add("BATCH_MATMUL", {x, x}, {{"adjoint_rhs", true}}), s.list({3, 1})}, {{"axis", 2}});
  s.output(x);
  ThreadPool pool(2);
  Session session(s.model, reference_for(s.model), plan_fast, {.parallel = &pool});
  const std::size_t cold = allocations;
  Execution& execution = session.start(s.inputs);
  execution.finish();
  const std::size_t warm = allocations;
  if (warm == cold) GTEST_SKIP() << "a sanitizer has taken over operator new";
  execution.run(s.inputs);
  EXPECT_EQ(allocations, warm);
}

TEST(Schedule, ANewInputShapeIsPlannedAnew) {
  Sketch s;
  const ValueId x = s.input({3, 4});
  s.model.entry().value(x).type.shape[0] = kDynamic;
  const ValueId turned = s.add("GATHER", {s.add("SHAPE", {x}, {{"out_type", DType::Int32}}), s.list({1, 0})});
  s.output(s.add("EXP", {s.add("RESHAPE", {x, turned})}));
  EXPECT_EQ(s.check(), "constant constant map");
  Session session(s.model, reference_for(s.model), plan_fast);
  for (const std::int64_t rows : {3, 7, 0, 3}) {
    const Tensor result = session.call({Tensor::zeros(DType::Float32, {rows, 4})})[0];
    EXPECT_EQ(result.shape(), (Shape{4, rows}));
    EXPECT_EQ(result.to_reals(), std::vector<double>(static_cast<std::size_t>(4 * rows), 1));
  }
}

TEST(Schedule, ABadIndexIsReportedAsTheReferenceReportsIt) {
  for (const std::int64_t index : {-1, 5}) {
    Sketch s;
    const ValueId table = s.add("TRANSPOSE", {s.input({3, 5}), s.list({1, 0})});
    s.output(s.add("GATHER", {table, s.input(Tensor::of_integers(DType::Int64, {2}, {0, index}))}));
    EXPECT_NE(failure_of(s, plan_fast).find("GATHER1"), std::string::npos);
    EXPECT_EQ(failure_of(s, plan_fast), failure_of(s, {}));
  }
}

TEST(Schedule, ADeclaredShapeIsNotTrusted) {
  Sketch s;
  const ValueId y = s.add("RELU", {s.input({2, 3})});
  s.output(s.add("EXP", {y}));
  s.model.entry().value(y).type.shape = s.model.entry().value(y + 1).type.shape = {2000, 3000};
  EXPECT_NE(failure_of(s, plan_fast).find("declares"), std::string::npos);
}

TEST(Schedule, ALongChainKeepsItsStepsSmall) {
  Sketch s;
  const ValueId order = s.list({1, 0});
  ValueId x = s.input({2, 3});
  for (int i = 0; i < 3000; ++i) {
    x = s.add("TRANSPOSE", {x, order});
    s.output(s.add("ABS", {x}));
  }
  const Schedule schedule =
      plan_fast(s.model, reference_for(s.model), std::vector{s.inputs[0].type()}, Parallel::serial());
  for (const Step& step : schedule.steps) ASSERT_LE(step.nodes.size(), 10U);
}

TEST(Arena, LiveBlocksNeverOverlapAndGapsAreUsedAgain) {
  Sketch s;
  plan::ArenaLayout arena;
  std::vector<std::pair<std::int64_t, std::int64_t>> live;
  for (int i = 0; i < 3000; ++i) {
    const std::int64_t size = s.between(1, 1000);
    const std::int64_t offset = arena.take(size);
    ASSERT_EQ(offset % 64, 0);
    ASSERT_LE(offset + size, arena.size());
    for (const auto& [start, bytes] : live) ASSERT_TRUE(offset + size <= start || start + bytes <= offset);
    live.emplace_back(offset, size);
    if (live.size() < 8) continue;
    const auto dead = live.begin() + s.between(0, 7);
    arena.release(dead->first, dead->second);
    live.erase(dead);
  }
  EXPECT_LT(arena.size(), 16 * 1024);
}

}  // namespace
}  // namespace circlet
